#include "poplibs/dense.hpp"

#include <algorithm>

#include "poplar/emission.hpp"
#include "poplibs/checks.hpp"

namespace abele::poplibs {
namespace {

using program::View;
using Pass = program::Conv::Pass;

void requireConvShapes(const program::Conv& conv, const Shape& input, const Shape& weights,
                       const Shape& output, const std::string& name) {
  const std::size_t rank = conv.window.kernel.size() + 2;
  const auto agree = [&] {
    const Shape field = outputField({input.begin() + 2, input.end()}, conv.window, name);
    return weights == concatenated({output[1], input[1] / conv.groups}, conv.window.kernel) &&
           output == concatenated({input[0], weights[0]}, field) && input[1] % conv.groups == 0 &&
           output[1] % conv.groups == 0;
  };
  check(input.size() == rank && weights.size() == rank && output.size() == rank &&
            conv.groups > 0 && agree(),
        "{}: input {} and weights {}, with kernel {} and {} groups, do not give output {}", name,
        input, weights, conv.window.kernel, conv.groups, output);
}

}  // namespace

Axes activationOrder(std::int64_t rank) { return movingAxis(rank, 1, rank - 1); }
Axes weightOrder(std::int64_t rank) { return concatenated(axisRange(2, rank), {1, 0}); }

poplar::Tensor batchedMatMul(poplar::Graph& graph, const poplar::Tensor& a, const poplar::Tensor& b,
                             poplar::program::Sequence& prog,
                             const poplar::DebugContext& debugContext) {
  const std::string name = stepName(debugContext, "matMul");
  const View& left = viewOf(graph, a, name);
  const View& right = viewOf(graph, b, name);
  check(left.rank() >= 2 && right.rank() == left.rank(),
        "{}: the operands must have one rank of 2 or more, but are {} and {}", name, left.shape(),
        right.shape());
  const Shape batch(left.shape().begin(), left.shape().end() - 2);
  const std::int64_t columns = right.shape().back();
  requireFloats(b, a.elementType(), concatenated(batch, {left.shape().back(), columns}),
                "right operand", name);

  const Shape shape = concatenated(batch, {left.shape().end()[-2], columns});
  poplar::Tensor result = addVariable(graph, left.type(), shape, axisRange(0, left.rank()), name);
  append(prog, [=, output = viewOf(result)](program::Builder& builder) {
    builder.compute(program::MatMul{}, {left, right}, {output}, name);
  });
  return result;
}

poplar::Tensor convolve(poplar::Graph& graph, const program::Conv& conv,
                        const poplar::Tensor& first, const poplar::Tensor& second,
                        const Shape& resultShape, poplar::program::Sequence& prog,
                        const poplar::DebugContext& debugContext) {
  const std::string name = stepName(debugContext, "convolution");
  const View& a = viewOf(graph, first, name);
  const View& b = viewOf(graph, second, name);
  requireFloats(second, first.elementType(), b.shape(), "second operand", name);
  switch (conv.pass) {
    case Pass::Forward: requireConvShapes(conv, a.shape(), b.shape(), resultShape, name); break;
    case Pass::InputGradient:
      requireConvShapes(conv, resultShape, b.shape(), a.shape(), name);
      break;
    case Pass::WeightGradient:
      requireConvShapes(conv, b.shape(), resultShape, a.shape(), name);
      break;
  }

  const bool givesWeights = conv.pass == Pass::WeightGradient;
  const Axes secondOrder = givesWeights ? activationOrder(a.rank()) : weightOrder(a.rank());
  const Axes resultOrder = givesWeights ? weightOrder(a.rank()) : activationOrder(a.rank());
  poplar::Tensor result = addVariable(graph, a.type(), resultShape, resultOrder, name);
  append(prog, [=, output = viewOf(result)](program::Builder& builder) {
    builder.compute(conv, {channelsLast(a), b.permute(secondOrder)}, {output.permute(resultOrder)},
                    name);
  });
  return result;
}

poplar::Tensor createConvActivations(poplar::Graph& graph, poplar::Type type, const Shape& shape,
                                     const poplar::DebugContext& debugContext) {
  return addVariable(graph, dataTypeOf(type), shape, activationOrder(std::ssize(shape)),
                     nameOf(debugContext));
}

poplar::Tensor createConvWeights(poplar::Graph& graph, poplar::Type type, const Shape& shape,
                                 const poplar::DebugContext& debugContext) {
  return addVariable(graph, dataTypeOf(type), shape, weightOrder(std::ssize(shape)),
                     nameOf(debugContext));
}

View channelsLast(const View& activations) {
  return activations.permute(activationOrder(activations.rank()));
}

View withoutNegativePadding(View activations, program::Window& window) {
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    const std::int64_t size = activations.shape()[axis + 2];
    const std::int64_t begin = std::clamp<std::int64_t>(-window.padLower[axis], 0, size);
    const std::int64_t end = std::clamp(size + window.padUpper[axis], begin, size);
    const std::int64_t padded = size + window.padLower[axis] + window.padUpper[axis];
    activations = activations.slice(axis + 2, begin, end);
    window.padLower[axis] = std::clamp<std::int64_t>(window.padLower[axis], 0, padded);
    window.padUpper[axis] = padded - window.padLower[axis] - (end - begin);
  }
  return activations;
}

Shape outputField(const Shape& field, const program::Window& window, std::string_view caller) {
  Shape result;
  for (std::size_t axis = 0; axis < field.size(); ++axis) {
    check(window.kernel[axis] > 0 && window.stride[axis] > 0 && window.dilation[axis] > 0,
          "{}: kernel {}, stride {} and dilation {} must be positive", caller, window.kernel,
          window.stride, window.dilation);
    const std::int64_t padded = field[axis] + window.padLower[axis] + window.padUpper[axis];
    const std::int64_t reach = (window.kernel[axis] - 1) * window.dilation[axis] + 1;
    check(reach <= padded,
          "{}: along field axis {} the kernel spans {}, but the padded input only {}", caller, axis,
          reach, padded);
    result.push_back((padded - reach) / window.stride[axis] + 1);
  }
  return result;
}

void requireFloats(const poplar::Tensor& tensor, const poplar::Type& type, const Shape& shape,
                   std::string_view role, std::string_view caller) {
  check(type.isFloatingPoint(), "{}: the type must be a float type, not {}", caller, type);
  check(tensor.elementType() == type && shapeOf(tensor) == shape,
        "{}: the {} must be {} {}, not {} {}", caller, role, type, shape, tensor.elementType(),
        shapeOf(tensor));
}

}  // namespace abele::poplibs
