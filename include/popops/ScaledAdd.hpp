#pragma once

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"
#include "popops/Operand.hpp"

// A scale is a number or a tensor. The tensors' types may differ, and a 16-bit `a` is computed in
// float and rounded once. The options have no effect.

namespace popops {

/// a += scaleB * b.
void scaledAddTo(poplar::Graph& graph, const poplar::Tensor& a, const poplar::Tensor& b,
                 const Operand& scaleB, poplar::program::Sequence& prog,
                 const poplar::DebugContext& debugContext = {},
                 const poplar::OptionFlags& options = {});
/// a = scaleA * a + scaleB * b.
void scaledAddTo(poplar::Graph& graph, const poplar::Tensor& a, const Operand& scaleA,
                 const poplar::Tensor& b, const Operand& scaleB, poplar::program::Sequence& prog,
                 const poplar::DebugContext& debugContext = {},
                 const poplar::OptionFlags& options = {});

/// a -= scaleB * b.
void scaledSubtractFrom(poplar::Graph& graph, const poplar::Tensor& a, const poplar::Tensor& b,
                        const Operand& scaleB, poplar::program::Sequence& prog,
                        const poplar::DebugContext& debugContext = {},
                        const poplar::OptionFlags& options = {});
/// a = scaleA * a - scaleB * b.
void scaledSubtractFrom(poplar::Graph& graph, const poplar::Tensor& a, const Operand& scaleA,
                        const poplar::Tensor& b, const Operand& scaleB,
                        poplar::program::Sequence& prog,
                        const poplar::DebugContext& debugContext = {},
                        const poplar::OptionFlags& options = {});

}  // namespace popops
