#include "train/comparison.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "data/conversion.hpp"
#include "graph/ir/operator.hpp"

namespace abele::train {

bool Comparison::labelsFit(Shape shape) const {
  Shape own = labels.shape();
  if (elementCount(own) != elementCount(shape)) return false;
  std::erase(own, 1);
  std::erase(shape, 1);
  const std::int64_t shared = std::min(std::ssize(own), std::ssize(shape)) - 1;
  return shared <= 0 || std::equal(own.end() - shared, own.end(), shape.end() - shared);
}

void Comparison::refuseShape(const Shape& expected) const {
  fail("{} has the shape {}, but for these {} samples the output '{}' is {}, which needs {}", place,
       labels.shape(), samples, outputName(), wholeOutput(), expected);
}

Feed Comparison::labelsAs(DataType type, Shape sampleShape) const {
  requireConvertible(labels, type, place);
  const Source rows(labels.reshaped({samples, elementCount(sampleShape)}));
  return {labelsName(), type, std::move(sampleShape), rows};
}

double shareOf(const Batch& batch, std::int64_t terms) {
  return terms == 0 ? 0 : static_cast<double>(batch.microBatches) / static_cast<double>(terms);
}

LossGraph::LossGraph(const Comparison& comparison)
    : comparison_(comparison), model_(comparison.network.model()) {
  model_.opsets[std::string(ownDomain)] = 1;
}

std::string LossGraph::output(const Shape& sampleShape, std::int64_t size) {
  std::string tensor = comparison_.outputName();
  if (const DataType type = comparison_.lossType(); type != comparison_.output.type) {
    tensor = node("Cast", {tensor}, {{"to", static_cast<std::int64_t>(type)}});
  }
  if (sampleShape == comparison_.output.shape) return tensor;
  const Shape shape = batchShape(sampleShape, size);
  return node("Reshape", {tensor, constant(Array::of({std::ssize(shape)}, shape))});
}

std::string LossGraph::node(const std::string& type, std::vector<std::string> inputs,
                            Attributes attributes) {
  std::string name = freshName(type);
  model_.graph.nodes.push_back(
      {type, std::move(inputs), {name}, std::move(attributes), name, std::string(ownDomain)});
  return name;
}

std::string LossGraph::nextOutput() {
  OnnxNode& last = model_.graph.nodes.back();
  return last.outputs.emplace_back(freshName(last.type));
}

/// A node, since a floating-point initializer would be trained.
std::string LossGraph::constant(const Array& value) {
  return node("Constant", {}, {{"value", value}});
}

std::string LossGraph::scalar(double value) {
  return constant(Array::of({}, std::vector{value}).as(comparison_.lossType()));
}

std::string LossGraph::sum(const std::string& tensor) {
  return node("ReduceSum", {tensor}, {{"keepdims", std::int64_t{0}}});
}

OnnxModel LossGraph::withOutputs(const std::vector<std::string>& outputs) && {
  model_.graph.outputs.clear();
  for (const std::string& output : outputs) model_.graph.outputs.push_back({.name = output});
  return std::move(model_);
}

std::string LossGraph::input(const std::string& name, DataType type) {
  model_.graph.inputs.push_back({.name = name, .type = type});
  return name;
}

std::string LossGraph::freshName(std::string_view stem) {
  return fmt::format("{}{}:{}", comparison_.network.freePrefix(), stem, names_++);
}

}  // namespace abele::train
