#include "core/error.hpp"
#include "cpu/conv/algorithms.hpp"
#include "cpu/kernel.hpp"

namespace abele::cpu {
namespace {

using Pass = program::Conv::Pass;

ConvGeometry geometryOf(const program::Conv& conv, const Binding& binding) {
  const Shape& first = binding.inputs[0].shape;
  const Shape& result = binding.outputs[0].shape;
  const Shape& output = conv.pass == Pass::Forward ? result : first;
  const Shape& input = conv.pass == Pass::Forward         ? first
                       : conv.pass == Pass::InputGradient ? result
                                                          : binding.inputs[1].shape;
  ConvGeometry geometry{input[0], {}, input.back(), output.back(), conv.groups};
  geometry.parts = binding.parts;
  geometry.keepsWeights = binding.inputs[1].packings != nullptr;
  const program::Window& window = conv.window;
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    geometry.sweeps.push_back({input[axis + 1], output[axis + 1], window.kernel[axis],
                               window.stride[axis], window.dilation[axis], -window.padLower[axis]});
  }
  if (geometry.sweeps.empty()) geometry.sweeps.emplace_back();
  return geometry;
}

template <class T>
std::unique_ptr<Routine<T>> planDirect(Pass pass, const ConvGeometry& geometry, int threads) {
  switch (pass) {
    case Pass::Forward: return planDirectForward<T>(geometry, threads);
    case Pass::InputGradient: return planDirectInputGradient<T>(geometry, threads);
    case Pass::WeightGradient: return planDirectWeightGradient<T>(geometry, threads);
  }
  bug("a known pass");
}

}  // namespace

std::unique_ptr<Kernel> makeKernel(const program::Conv& conv, const Binding& binding) {
  const ConvGeometry geometry = geometryOf(conv, binding);
  return bindRoutine(
      binding,
      [&](const Binding&) {
        return winogradPays(geometry) ? planWinograd(conv.pass, geometry, binding.threads)
                                      : planDirect<float>(conv.pass, geometry, binding.threads);
      },
      [&](const Binding&) { return planDirect<double>(conv.pass, geometry, binding.threads); });
}

}  // namespace abele::cpu
