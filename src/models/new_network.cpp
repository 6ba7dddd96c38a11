#include "models/new_network.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "models/weight_draws.hpp"

namespace abele::models {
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

}  // namespace

OnnxModel newNetwork(const NetworkPlan& plan) {
  Chain chain(plan.inputName, plan.input, plan.seed);
  for (std::size_t i = 0; i < plan.channels.size(); ++i) {
    chain.convolution(fmt::format("conv{}", i + 1), plan.channels[i]);
  }
  for (std::size_t i = 0; i < plan.hidden.size(); ++i) {
    chain.dense(fmt::format("dense{}", i + 1), plan.hidden[i]);
    chain.add("Relu", fmt::format("dense{}.relu", i + 1));
  }
  chain.dense("head", plan.outputs);
  if (!plan.mean.empty()) chain.rescale(plan.mean, plan.deviation);
  return std::move(chain).finish(plan.channels.empty() ? "mlp" : "convnet", "output");
}

}  // namespace abele::models
