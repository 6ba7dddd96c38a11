#include "abele/new_model.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "data/demands.hpp"
#include "data/preprocessing.hpp"
#include "models/weight_draws.hpp"
#include "train/losses.hpp"

namespace abele {
namespace {

OnnxValue batchOf(const std::string& name, const Shape& sample) {
  std::vector<OnnxDimension> shape = {{.symbol = "batch"}};
  for (const std::int64_t size : sample) shape.push_back({size});
  return {name, DataType::FLOAT, shape};
}

/// A chain of layers, each of which reads the one before.
class Chain {
 public:
  Chain(const std::string& input, Shape sample, std::uint64_t seed)
      : last_(input), shape_(std::move(sample)), draws_(seed) {
    graph_.inputs = {batchOf(input, shape_)};
  }

  void convolution(const std::string& name, std::int64_t channels) {
    add("Conv", name, parameters(name, {channels, shape_[0], 3, 3}), {{"pads", Shape(4, 1)}});
    add("Relu", name + ".relu");
    shape_[0] = channels;
    const Shape window = {std::min<std::int64_t>(shape_[1], 2),
                          std::min<std::int64_t>(shape_[2], 2)};
    add("MaxPool", name + ".pool", {}, {{"kernel_shape", window}, {"strides", window}});
    shape_ = {channels, shape_[1] / window[0], shape_[2] / window[1]};
  }

  void dense(const std::string& name, std::int64_t width) {
    if (shape_.size() > 1) add("Flatten", name + ".input");
    add("Gemm", name, parameters(name, {width, elementCount(shape_)}),
        {{"transB", std::int64_t{1}}});
    shape_ = {width};
  }

  /// Takes 0 to the mean, and 1 to a deviation above it. A subtraction and then a division is the
  /// form that training knows for statistics, and leaves as it is.
  void rescale(const std::vector<double>& mean, const std::vector<double>& deviation) {
    std::vector<double> offset;
    std::vector<double> divisor;
    for (std::size_t i = 0; i < mean.size(); ++i) {
      offset.push_back(-mean[i] / deviation[i]);
      divisor.push_back(1 / deviation[i]);
    }
    withConstant("Sub", "shift", offset);
    withConstant("Div", "scale", divisor);
  }

  void add(const std::string& type, const std::string& name, std::vector<std::string> operands = {},
           Attributes attributes = {}) {
    operands.insert(operands.begin(), std::exchange(last_, name));
    graph_.nodes.push_back({type, std::move(operands), {name}, std::move(attributes), name});
  }

  OnnxModel finish(const std::string& name, const std::string& output) && {
    graph_.name = name;
    graph_.nodes.back().outputs = {output};
    graph_.outputs = {batchOf(output, shape_)};
    return {.irVersion = 8, .opsets = {{"", 17}}, .graph = std::move(graph_)};
  }

 private:
  void withConstant(const std::string& type, const std::string& name,
                    const std::vector<double>& values) {
    const Array value = Array::of({std::ssize(values)}, values).as(DataType::FLOAT);
    graph_.nodes.push_back(
        {"Constant", {}, {name + ".value"}, {{"value", value}}, name + ".value"});
    add(type, name, {name + ".value"});
  }

  std::vector<std::string> parameters(const std::string& layer, const Shape& shape) {
    const std::int64_t fanIn = elementCount({shape.begin() + 1, shape.end()});
    const auto draw = [&](const std::string& name, const Shape& size) {
      graph_.initializers.push_back({name, draws_.next(DataType::FLOAT, size, fanIn)});
      return name;
    };
    return {draw(layer + ".weight", shape), draw(layer + ".bias", {shape.front()})};
  }

  OnnxGraph graph_;
  std::string last_;
  Shape shape_;
  WeightDraws draws_;
};

void requireSizes(std::string_view what, const std::vector<std::int64_t>& sizes) {
  require(std::ranges::all_of(sizes, [](std::int64_t size) { return size >= 1; }),
          "{} must be at least 1, and not {}", what, sizes);
}

}  // namespace

OnnxModel newModel(ModelKind kind, const NewModelOptions& options,
                   const std::optional<Dataset>& data) {
  require(data || (!options.input.empty() && options.outputs),
          "a new model needs --input and --outputs, or --data to take them from");
  require(data::isBuiltInLoss(options.loss), "a new model needs a built-in loss, and '{}' is none",
          options.loss);
  const data::OutputDemand output = data
                                        ? data::demandedOutput(*data, options.loss, options.outputs)
                                        : data::OutputDemand{options.outputs.value_or(0)};
  auto [input, shape] =
      data ? data::demandedInput(*data, options.input) : data::InputDemand{.shape = options.input};
  const bool convolves = kind == ModelKind::ConvNet;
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
  Chain chain(input, shape, options.seed);
  const Shape channels = convolves && options.channels.empty() ? Shape{32, 64} : options.channels;
  for (std::size_t i = 0; i < channels.size(); ++i) {
    chain.convolution(fmt::format("conv{}", i + 1), channels[i]);
  }
  for (std::size_t i = 0; i < options.hidden.size(); ++i) {
    chain.dense(fmt::format("dense{}", i + 1), options.hidden[i]);
    chain.add("Relu", fmt::format("dense{}.relu", i + 1));
  }
  chain.dense("head", output.width);
  if (!output.mean.empty()) chain.rescale(output.mean, output.deviation);
  return data::withPreprocessing(std::move(chain).finish(convolves ? "convnet" : "mlp", "output"),
                                 {.loss = options.loss});
}

}  // namespace abele
