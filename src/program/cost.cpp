#include "program/cost.hpp"

namespace abele::program {
namespace {

double elementsOf(const Region& region) { return static_cast<double>(region.size()); }

}  // namespace

double bytesOf(const Region& region) {
  auto bytes = static_cast<double>(sizeOf(region.type));
  for (std::size_t axis = 0; axis < region.shape.size(); ++axis) {
    if (region.strides[axis] != 0) bytes *= static_cast<double>(region.shape[axis]);
  }
  return bytes;
}

double operationsOf(const Step& step) {
  if (step.as<MatMul>() != nullptr) {
    return 2 * elementsOf(step.outputs[0]) * static_cast<double>(step.inputs[0].shape.back());
  }
  const auto* conv = step.as<Conv>();
  if (conv == nullptr) return 0;
  const Region& output = conv->pass == Conv::Pass::Forward ? step.outputs[0] : step.inputs[0];
  const Region& weights =
      conv->pass == Conv::Pass::WeightGradient ? step.outputs[0] : step.inputs[1];
  return 2 * elementsOf(output) * elementsOf(weights) / static_cast<double>(weights.shape.back());
}

double bytesOf(const Step& step) {
  if (step.as<Gather>() != nullptr) return bytesOf(step.inputs[1]) + 2 * bytesOf(step.outputs[0]);
  if (step.as<Scatter>() != nullptr) return bytesOf(step.inputs[1]) + 3 * bytesOf(step.inputs[2]);
  double bytes = 0;
  for (const Region& input : step.inputs) bytes += bytesOf(input);
  for (const Region& output : step.outputs) bytes += bytesOf(output);
  return bytes;
}

double workOf(const Sequence& steps) {
  // About what a CPU could compute while it moves a byte, and while it starts a step.
  constexpr double perByte = 8;
  constexpr double perStep = 1e5;
  double work = 0;
  for (const Step& step : steps) {
    const auto* repeat = step.as<Repeat>();
    const auto runs = static_cast<double>(repeat != nullptr ? repeat->count : 1);
    for (const Sequence& body : step.bodies) work += runs * workOf(body);
    if (step.as<Discard>() == nullptr)
      work += perStep + operationsOf(step) + perByte * bytesOf(step);
  }
  return work;
}

}  // namespace abele::program
