#include "train/options/loss_fields.hpp"

#include <charconv>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/loss_names.hpp"

namespace abele::train {

ParsedField lossField(TrainerOptions& options) {
  return {.parse = [&options](const std::string& text) { options.loss = text; },
          .text = options.loss,
          .listType = "str | Sequence[str] | Mapping[str, str | tuple[str, float]] | LossFunction"};
}

ParsedField classWeightsField(TrainerOptions& options) {
  const auto parse = [&options](const std::string& text) {
    options.classWeights.clear();
    options.balanceClasses = text == "balanced";
    if (options.balanceClasses) return;
    for (const std::string& entry : data::commaSeparated(text)) {
      const char* end = entry.data() + entry.size();
      const auto [stop, error] =
          std::from_chars(entry.data(), end, options.classWeights.emplace_back());
      require(error == std::errc() && stop == end,
              "{} is neither balanced nor a list of numbers such as 1,2.5", cited(text));
    }
  };
  return {.parse = parse,
          .text = options.balanceClasses ? "balanced"
                                         : fmt::to_string(fmt::join(options.classWeights, ",")),
          .listType = "str | Iterable[float]"};
}

}  // namespace abele::train
