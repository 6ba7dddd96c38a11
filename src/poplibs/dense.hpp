// MatMul and Conv steps on ONNX's shapes. The calls of poplin come down to these.
//
// Activations are [batch, channels, field...], and weights [outputs, inputs per group, kernel...].

#pragma once

#include <string_view>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"
#include "program/operations.hpp"
#include "program/view.hpp"

namespace abele::poplibs {

/// [batch..., M, K] times [batch..., K, N] gives a row-major [batch..., M, N].
poplar::Tensor batchedMatMul(poplar::Graph& graph, const poplar::Tensor& a, const poplar::Tensor& b,
                             poplar::program::Sequence& prog,
                             const poplar::DebugContext& debugContext);

/// The operands come in the order of the pass. The result lies in the step's memory order.
poplar::Tensor convolve(poplar::Graph& graph, const program::Conv& conv,
                        const poplar::Tensor& first, const poplar::Tensor& second,
                        const Shape& resultShape, poplar::program::Sequence& prog,
                        const poplar::DebugContext& debugContext);

/// The step's memory orders, and variables that lie in them.
Axes activationOrder(std::int64_t rank);
Axes weightOrder(std::int64_t rank);
poplar::Tensor createConvActivations(poplar::Graph& graph, poplar::Type type, const Shape& shape,
                                     const poplar::DebugContext& debugContext);
poplar::Tensor createConvWeights(poplar::Graph& graph, poplar::Type type, const Shape& shape,
                                 const poplar::DebugContext& debugContext);

/// [batch, field..., channels], as the steps take activations.
program::View channelsLast(const program::View& activations);

/// A step's padding is never negative. This cuts what `window` asks to remove off the activations.
program::View withoutNegativePadding(program::View activations, program::Window& window);

/// The size of each axis of the output. Throws if the kernel is larger than the padded field.
Shape outputField(const Shape& field, const program::Window& window, std::string_view caller);

/// Throws unless the tensor, which errors call `role`, has this float type and this shape.
void requireFloats(const poplar::Tensor& tensor, const poplar::Type& type, const Shape& shape,
                   std::string_view role, std::string_view caller);

}  // namespace abele::poplibs
