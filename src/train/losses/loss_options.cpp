#include "train/losses/loss_options.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "data/loss_names.hpp"

namespace abele::train {

void checkLossOptions(const TrainerOptions& options) {
  const std::vector<data::NamedLoss> losses = data::lossesIn(options.loss);
  const auto requireFor = [&](std::initializer_list<std::string_view> kinds, bool isSet,
                              std::string_view option) {
    const auto takesIt = [&](const data::NamedLoss& loss) {
      return std::ranges::count(kinds, loss.kind) > 0;
    };
    require(!isSet || std::ranges::any_of(losses, takesIt),
            "{} applies only to {}, and the loss is '{}'", option, fmt::join(kinds, " and "),
            options.loss);
  };
  const std::vector<double>& weights = options.classWeights;
  require(!options.lossFunction ||
              (options.labelSmoothing == 0 && !weighsClasses(options) && !options.huberDelta),
          "label smoothing, class weights and a delta do not apply to a loss function");
  requireFor({data::crossEntropyName}, options.classAxis.has_value(), "a class axis");
  requireFor({data::crossEntropyName}, options.ignoreIndex.has_value(), "an ignored label");
  requireFor({data::crossEntropyName}, options.labelSmoothing != 0, "label smoothing");
  requireFor({data::crossEntropyName, data::binaryCrossEntropyName}, weighsClasses(options),
             "weighing classes");
  requireFor({data::huberName}, options.huberDelta.has_value(), "a delta");

  require(0 <= options.labelSmoothing && options.labelSmoothing < 1,
          "label smoothing must be at least 0 and below 1, and is {}", options.labelSmoothing);
  const auto isPositive = [](double x) { return x > 0 && std::isnormal(static_cast<float>(x)); };
  require(isPositive(options.huberDelta.value_or(1)),
          "Huber's delta must be a positive number, and is {}", options.huberDelta.value_or(1));
  require(!options.balanceClasses || weights.empty(),
          "class weights are balanced or listed, and not both");
  for (const double weight : weights) {
    require(weight == 0 || isPositive(weight),
            "a class weight must be a number of at least 0, and one is {}", weight);
  }
  require(weights.empty() || std::ranges::any_of(weights, isPositive),
          "the class weights are all 0");
  require(std::ranges::any_of(losses, isPositive, &data::NamedLoss::weight),
          "the weights of the losses are all 0");
}

}  // namespace abele::train
