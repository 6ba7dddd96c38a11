#pragma once

#include <vector>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"
#include "popops/Expr.hpp"
#include "popops/Operand.hpp"

// Inputs are broadcast by NumPy's rules, and may overlap the outputs in any way. A new tensor lies
// in memory in the order of the first input that is not broadcast. The options have no effect.

#define ABELE_TRAILING_PARAMETERS  \
  poplar::program::Sequence &prog, \
      const poplar::DebugContext &debugContext = {}, const poplar::OptionFlags &options = {}

namespace popops {

/// Evaluates the expression at each element, with _1 as the first tensor.
poplar::Tensor map(poplar::Graph& graph, const expr::Expr& expression,
                   const std::vector<poplar::Tensor>& tensors, ABELE_TRAILING_PARAMETERS);
/// Writes the first tensor.
void mapInPlace(poplar::Graph& graph, const expr::Expr& expression,
                const std::vector<poplar::Tensor>& tensors, ABELE_TRAILING_PARAMETERS);
void mapWithOutput(poplar::Graph& graph, const expr::Expr& expression,
                   const std::vector<poplar::Tensor>& tensors, const poplar::Tensor& output,
                   ABELE_TRAILING_PARAMETERS);

/// Several results of one shape in one pass. All inputs are read before any output is written.
std::vector<poplar::Tensor> map(poplar::Graph& graph, const std::vector<expr::Any>& expressions,
                                const std::vector<poplar::Tensor>& tensors,
                                ABELE_TRAILING_PARAMETERS);
void mapWithOutput(poplar::Graph& graph, const std::vector<expr::Any>& expressions,
                   const std::vector<poplar::Tensor>& tensors,
                   const std::vector<poplar::Tensor>& outputs, ABELE_TRAILING_PARAMETERS);

// One operation, chosen by its enumerator.
poplar::Tensor map(poplar::Graph& graph, expr::UnaryOpType operation, const poplar::Tensor& a,
                   ABELE_TRAILING_PARAMETERS);
poplar::Tensor map(poplar::Graph& graph, expr::BinaryOpType operation, const Operand& a,
                   const Operand& b, ABELE_TRAILING_PARAMETERS);
poplar::Tensor map(poplar::Graph& graph, expr::TernaryOpType operation, const Operand& a,
                   const Operand& b, const Operand& c, ABELE_TRAILING_PARAMETERS);
void mapInPlace(poplar::Graph& graph, expr::UnaryOpType operation, const poplar::Tensor& a,
                ABELE_TRAILING_PARAMETERS);
void mapInPlace(poplar::Graph& graph, expr::BinaryOpType operation, const poplar::Tensor& a,
                const Operand& b, ABELE_TRAILING_PARAMETERS);
void mapInPlace(poplar::Graph& graph, expr::TernaryOpType operation, const poplar::Tensor& a,
                const Operand& b, const Operand& c, ABELE_TRAILING_PARAMETERS);
void mapWithOutput(poplar::Graph& graph, expr::UnaryOpType operation, const poplar::Tensor& a,
                   const poplar::Tensor& output, ABELE_TRAILING_PARAMETERS);
void mapWithOutput(poplar::Graph& graph, expr::BinaryOpType operation, const Operand& a,
                   const Operand& b, const poplar::Tensor& output, ABELE_TRAILING_PARAMETERS);
void mapWithOutput(poplar::Graph& graph, expr::TernaryOpType operation, const Operand& a,
                   const Operand& b, const Operand& c, const poplar::Tensor& output,
                   ABELE_TRAILING_PARAMETERS);

// One operation by its name in popops/ExprOp.hpp, such as add, addInPlace and addWithOutput.
#define ABELE_UNARY(ENUMERATOR, Name, function)                            \
  poplar::Tensor function(poplar::Graph& graph, const poplar::Tensor& a,   \
                          ABELE_TRAILING_PARAMETERS);                      \
  void function##InPlace(poplar::Graph& graph, const poplar::Tensor& a,    \
                         ABELE_TRAILING_PARAMETERS);                       \
  void function##WithOutput(poplar::Graph& graph, const poplar::Tensor& a, \
                            const poplar::Tensor& output, ABELE_TRAILING_PARAMETERS);
#define ABELE_BINARY(ENUMERATOR, Name, function)                                          \
  poplar::Tensor function(poplar::Graph& graph, const Operand& a, const Operand& b,       \
                          ABELE_TRAILING_PARAMETERS);                                     \
  void function##InPlace(poplar::Graph& graph, const poplar::Tensor& a, const Operand& b, \
                         ABELE_TRAILING_PARAMETERS);                                      \
  void function##WithOutput(poplar::Graph& graph, const Operand& a, const Operand& b,     \
                            const poplar::Tensor& output, ABELE_TRAILING_PARAMETERS);
#define ABELE_TERNARY(ENUMERATOR, Name, function)                                         \
  poplar::Tensor function(poplar::Graph& graph, const Operand& a, const Operand& b,       \
                          const Operand& c, ABELE_TRAILING_PARAMETERS);                   \
  void function##InPlace(poplar::Graph& graph, const poplar::Tensor& a, const Operand& b, \
                         const Operand& c, ABELE_TRAILING_PARAMETERS);                    \
  void function##WithOutput(poplar::Graph& graph, const Operand& a, const Operand& b,     \
                            const Operand& c, const poplar::Tensor& output,               \
                            ABELE_TRAILING_PARAMETERS);
ABELE_UNARY_OPERATIONS(ABELE_UNARY)
ABELE_BINARY_OPERATIONS(ABELE_BINARY)
ABELE_TERNARY_OPERATIONS(ABELE_TERNARY)
#undef ABELE_UNARY
#undef ABELE_BINARY
#undef ABELE_TERNARY

}  // namespace popops

#undef ABELE_TRAILING_PARAMETERS
