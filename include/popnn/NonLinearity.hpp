#pragma once

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"
#include "popnn/NonLinearityDef.hpp"

// A 16-bit float is computed in float and rounded once.

namespace popnn {

poplar::Tensor nonLinearity(poplar::Graph& graph, NonLinearityType type, const poplar::Tensor& x,
                            poplar::program::Sequence& prog,
                            const poplar::DebugContext& debugContext = {});
void nonLinearityInPlace(poplar::Graph& graph, NonLinearityType type, const poplar::Tensor& x,
                         poplar::program::Sequence& prog,
                         const poplar::DebugContext& debugContext = {});

/// These set `scaling` to the factor in the result: SOFTMAX_SCALING for SOFTMAX_SCALED, else 1.
poplar::Tensor nonLinearity(poplar::Graph& graph, NonLinearityType type, const poplar::Tensor& x,
                            float& scaling, poplar::program::Sequence& prog,
                            const poplar::DebugContext& debugContext = {});
void nonLinearityInPlace(poplar::Graph& graph, NonLinearityType type, const poplar::Tensor& x,
                         float& scaling, poplar::program::Sequence& prog,
                         const poplar::DebugContext& debugContext = {});

/// `activation` is the function's input or its output, as NonLinearityType says.
poplar::Tensor nonLinearityInputGradient(poplar::Graph& graph, NonLinearityType type,
                                         const poplar::Tensor& activation,
                                         const poplar::Tensor& outputGradient,
                                         poplar::program::Sequence& prog,
                                         const poplar::DebugContext& debugContext = {});

#define ABELE_SHORTHAND(name, TYPE)                                            \
  inline poplar::Tensor name(poplar::Graph& graph, const poplar::Tensor& x,    \
                             poplar::program::Sequence& prog,                  \
                             const poplar::DebugContext& debugContext = {}) {  \
    return nonLinearity(graph, NonLinearityType::TYPE, x, prog, debugContext); \
  }                                                                            \
  inline void name##InPlace(poplar::Graph& graph, const poplar::Tensor& x,     \
                            poplar::program::Sequence& prog,                   \
                            const poplar::DebugContext& debugContext = {}) {   \
    nonLinearityInPlace(graph, NonLinearityType::TYPE, x, prog, debugContext); \
  }
ABELE_SHORTHAND(sigmoid, SIGMOID)
ABELE_SHORTHAND(relu, RELU)
ABELE_SHORTHAND(tanh, TANH)
ABELE_SHORTHAND(gelu, GELU)
ABELE_SHORTHAND(geluErf, GELU_ERF)
ABELE_SHORTHAND(swish, SWISH)
ABELE_SHORTHAND(softmax, SOFTMAX)
ABELE_SHORTHAND(softmaxStable, SOFTMAX_STABLE)
#undef ABELE_SHORTHAND

}  // namespace popnn
