#include "abele/new_model.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "data/demands.hpp"
#include "data/loss_names.hpp"
#include "data/pictures/splits.hpp"
#include "data/preprocessing.hpp"
#include "data/tables/targets.hpp"
#include "models/new_network.hpp"

namespace abele {
namespace {

void requireSizes(std::string_view what, const std::vector<std::int64_t>& sizes) {
  require(std::ranges::all_of(sizes, [](std::int64_t size) { return size >= 1; }),
          "{} must be at least 1, and not {}", what, sizes);
}

}  // namespace

OnnxModel newModel(ModelKind kind, const NewModelOptions& options,
                   const std::optional<Dataset>& given) {
  const auto data = given ? std::optional(data::partFor(*given, data::Purpose::Training)) : given;
  require(data || (!options.input.empty() && options.outputs),
          "a new model needs --input and --outputs, or --data to take them from");
  require(data::isBuiltInLoss(options.loss), "a new model needs a built-in loss, and '{}' is none",
          options.loss);
  const data::OutputDemand output =
      data ? data::demandedOutput(data::withTargets(*data), options.loss, options.outputs)
           : data::OutputDemand{options.outputs.value_or(0)};
  const bool convolves = kind == ModelKind::ConvNet;
  auto [input, shape] = data ? data::demandedInput(*data, options.input, convolves)
                             : data::InputDemand{.shape = options.input};
  if (convolves && shape.size() == 2) shape = concatenated({1}, shape);
  require(!convolves || shape.size() == 3,
          "a convolutional net's input is the channels, the height and the width, and not {}; give "
          "it with --input",
          shape);
  require(convolves || options.channels.empty(), "only a convolutional net has channels");
  requireSizes("the sizes of the input", shape);
  requireSizes("the number of outputs", {output.width});
  requireSizes("the widths of hidden layers", options.hidden);
  requireSizes("the numbers of channels", options.channels);

  if (input.empty()) input = convolves ? "image" : "features";
  const Shape channels = convolves && options.channels.empty() ? Shape{32, 64} : options.channels;
  return data::withPreprocessing(
      models::newNetwork({input, shape, channels, options.hidden, output.width, output.mean,
                          output.deviation, options.seed}),
      {.loss = options.loss});
}

}  // namespace abele
