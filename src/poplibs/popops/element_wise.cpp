// The calls that are one map each.

#include "poplibs/checks.hpp"
#include "poplibs/popops/expr_operations.hpp"
#include "popops/Cast.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Fill.hpp"
#include "popops/ScaledAdd.hpp"

#define ABELE_TRAILING_PARAMETERS \
  Sequence &prog, const DebugContext &debugContext, const OptionFlags &options
#define ABELE_TRAILING_ARGUMENTS prog, debugContext, options

namespace popops {
namespace {

using expr::BinaryOpType;
using expr::TernaryOpType;
using expr::UnaryOpType;
using poplar::DebugContext;
using poplar::Graph;
using poplar::OptionFlags;
using poplar::Tensor;
using poplar::program::Sequence;

/// One operation, with its tensors as placeholders.
class Single {
 public:
  Single(UnaryOpType operation, const Operand& a)
      : expression_(expr::UnaryOp(operation, a.bind(tensors_))) {}
  // Braces, so that the operands are bound from left to right.
  Single(BinaryOpType operation, const Operand& a, const Operand& b)
      : expression_(expr::BinaryOp{operation, a.bind(tensors_), b.bind(tensors_)}) {}
  Single(TernaryOpType operation, const Operand& a, const Operand& b, const Operand& c)
      : expression_(
            expr::TernaryOp{operation, a.bind(tensors_), b.bind(tensors_), c.bind(tensors_)}) {}

  Tensor intoNew(Graph& graph, ABELE_TRAILING_PARAMETERS) const {
    return map(graph, expression_, tensors_, prog, named(debugContext), options);
  }
  void into(const Tensor& output, Graph& graph, ABELE_TRAILING_PARAMETERS) const {
    mapWithOutput(graph, expression_, tensors_, output, prog, named(debugContext), options);
  }

 private:
  DebugContext named(const DebugContext& debugContext) const {
    return {debugContext, abele::poplibs::operationName(expression_.node())};
  }

  std::vector<Tensor> tensors_;
  expr::Any expression_;
};

/// a = scaleA * a `combine` scaleB * b, where a null `scaleA` is 1.
void scaledUpdate(Graph& graph, const Tensor& a, const Operand* scaleA, BinaryOpType combine,
                  const Tensor& b, const Operand& scaleB, ABELE_TRAILING_PARAMETERS) {
  const DebugContext name(debugContext, "scaledAdd");
  abele::requireKnownOptions(options, {"optimizeForSpeed", "scaleFloatToHalfTolerance"},
                             name.getPathName());
  const poplar::Type wide = abele::poplibs::widened(a.elementType());
  std::vector<Tensor> tensors;
  const auto term = [&](const Operand& operand) -> expr::Any {
    const std::size_t before = tensors.size();
    expr::Any value = operand.bind(tensors);
    if (tensors.size() == before) return value;
    abele::poplibs::check(wide.isFloatingPoint() || !tensors.back().elementType().isFloatingPoint(),
                          "{}: a tensor of {} cannot be updated by one of {}", name.getPathName(),
                          wide, tensors.back().elementType());
    return expr::Cast(value, wide);
  };
  expr::Any left = term(a);
  expr::Any right = term(b);
  if (scaleA != nullptr) left = left * term(*scaleA);
  right = right * term(scaleB);
  mapInPlace(graph, expr::Cast(expr::BinaryOp(combine, left, right), a.elementType()), tensors,
             prog, name);
}

}  // namespace

expr::Any Operand::bind(std::vector<Tensor>& tensors) const {
  if (number_) return *number_;
  tensors.push_back(tensor_);
  return expr::PlaceHolder(tensors.size());
}

Tensor map(Graph& graph, UnaryOpType operation, const Tensor& a, ABELE_TRAILING_PARAMETERS) {
  return Single(operation, a).intoNew(graph, ABELE_TRAILING_ARGUMENTS);
}

Tensor map(Graph& graph, BinaryOpType operation, const Operand& a, const Operand& b,
           ABELE_TRAILING_PARAMETERS) {
  return Single(operation, a, b).intoNew(graph, ABELE_TRAILING_ARGUMENTS);
}

Tensor map(Graph& graph, TernaryOpType operation, const Operand& a, const Operand& b,
           const Operand& c, ABELE_TRAILING_PARAMETERS) {
  return Single(operation, a, b, c).intoNew(graph, ABELE_TRAILING_ARGUMENTS);
}

void mapInPlace(Graph& graph, UnaryOpType operation, const Tensor& a, ABELE_TRAILING_PARAMETERS) {
  mapWithOutput(graph, operation, a, a, ABELE_TRAILING_ARGUMENTS);
}

void mapInPlace(Graph& graph, BinaryOpType operation, const Tensor& a, const Operand& b,
                ABELE_TRAILING_PARAMETERS) {
  mapWithOutput(graph, operation, a, b, a, ABELE_TRAILING_ARGUMENTS);
}

void mapInPlace(Graph& graph, TernaryOpType operation, const Tensor& a, const Operand& b,
                const Operand& c, ABELE_TRAILING_PARAMETERS) {
  mapWithOutput(graph, operation, a, b, c, a, ABELE_TRAILING_ARGUMENTS);
}

void mapWithOutput(Graph& graph, UnaryOpType operation, const Tensor& a, const Tensor& output,
                   ABELE_TRAILING_PARAMETERS) {
  Single(operation, a).into(output, graph, ABELE_TRAILING_ARGUMENTS);
}

void mapWithOutput(Graph& graph, BinaryOpType operation, const Operand& a, const Operand& b,
                   const Tensor& output, ABELE_TRAILING_PARAMETERS) {
  Single(operation, a, b).into(output, graph, ABELE_TRAILING_ARGUMENTS);
}

void mapWithOutput(Graph& graph, TernaryOpType operation, const Operand& a, const Operand& b,
                   const Operand& c, const Tensor& output, ABELE_TRAILING_PARAMETERS) {
  Single(operation, a, b, c).into(output, graph, ABELE_TRAILING_ARGUMENTS);
}

#define ABELE_UNARY(ENUMERATOR, Name, function)                                         \
  Tensor function(Graph& graph, const Tensor& a, ABELE_TRAILING_PARAMETERS) {           \
    return map(graph, UnaryOpType::ENUMERATOR, a, ABELE_TRAILING_ARGUMENTS);            \
  }                                                                                     \
  void function##InPlace(Graph& graph, const Tensor& a, ABELE_TRAILING_PARAMETERS) {    \
    mapInPlace(graph, UnaryOpType::ENUMERATOR, a, ABELE_TRAILING_ARGUMENTS);            \
  }                                                                                     \
  void function##WithOutput(Graph& graph, const Tensor& a, const Tensor& output,        \
                            ABELE_TRAILING_PARAMETERS) {                                \
    mapWithOutput(graph, UnaryOpType::ENUMERATOR, a, output, ABELE_TRAILING_ARGUMENTS); \
  }
#define ABELE_BINARY(ENUMERATOR, Name, function)                                                 \
  Tensor function(Graph& graph, const Operand& a, const Operand& b, ABELE_TRAILING_PARAMETERS) { \
    return map(graph, BinaryOpType::ENUMERATOR, a, b, ABELE_TRAILING_ARGUMENTS);                 \
  }                                                                                              \
  void function##InPlace(Graph& graph, const Tensor& a, const Operand& b,                        \
                         ABELE_TRAILING_PARAMETERS) {                                            \
    mapInPlace(graph, BinaryOpType::ENUMERATOR, a, b, ABELE_TRAILING_ARGUMENTS);                 \
  }                                                                                              \
  void function##WithOutput(Graph& graph, const Operand& a, const Operand& b,                    \
                            const Tensor& output, ABELE_TRAILING_PARAMETERS) {                   \
    mapWithOutput(graph, BinaryOpType::ENUMERATOR, a, b, output, ABELE_TRAILING_ARGUMENTS);      \
  }
#define ABELE_TERNARY(ENUMERATOR, Name, function)                                               \
  Tensor function(Graph& graph, const Operand& a, const Operand& b, const Operand& c,           \
                  ABELE_TRAILING_PARAMETERS) {                                                  \
    return map(graph, TernaryOpType::ENUMERATOR, a, b, c, ABELE_TRAILING_ARGUMENTS);            \
  }                                                                                             \
  void function##InPlace(Graph& graph, const Tensor& a, const Operand& b, const Operand& c,     \
                         ABELE_TRAILING_PARAMETERS) {                                           \
    mapInPlace(graph, TernaryOpType::ENUMERATOR, a, b, c, ABELE_TRAILING_ARGUMENTS);            \
  }                                                                                             \
  void function##WithOutput(Graph& graph, const Operand& a, const Operand& b, const Operand& c, \
                            const Tensor& output, ABELE_TRAILING_PARAMETERS) {                  \
    mapWithOutput(graph, TernaryOpType::ENUMERATOR, a, b, c, output, ABELE_TRAILING_ARGUMENTS); \
  }
ABELE_UNARY_OPERATIONS(ABELE_UNARY)
ABELE_BINARY_OPERATIONS(ABELE_BINARY)
ABELE_TERNARY_OPERATIONS(ABELE_TERNARY)

Tensor cast(Graph& graph, const Tensor& source, const poplar::Type& type, Sequence& prog,
            const DebugContext& debugContext) {
  return map(graph, expr::Cast(expr::_1, type), {source}, prog, {debugContext, "cast"});
}

void castWithOutput(Graph& graph, const Tensor& source, const Tensor& destination, Sequence& prog,
                    const DebugContext& debugContext) {
  const DebugContext name(debugContext, "cast");
  abele::poplibs::check(source.numElements() == destination.numElements(),
                        "{}: the shapes {} and {} differ in size", name.getPathName(),
                        abele::shapeOf(source), abele::shapeOf(destination));
  mapWithOutput(graph, expr::Cast(expr::_1, destination.elementType()),
                {source.reshape(destination.shape())}, destination, prog, name);
}

poplar::program::Program cast(Graph& graph, const Tensor& source, const Tensor& destination,
                              const DebugContext& debugContext) {
  Sequence prog;
  castWithOutput(graph, source, destination, prog, debugContext);
  return prog;
}

void fill(Graph& graph, const Tensor& tensor, Sequence& prog, const expr::Const& value,
          const DebugContext& debugContext) {
  mapInPlace(graph, expr::Cast(value, tensor.elementType()), {tensor}, prog,
             {debugContext, "fill"});
}

void scaledAddTo(Graph& graph, const Tensor& a, const Tensor& b, const Operand& scaleB,
                 ABELE_TRAILING_PARAMETERS) {
  scaledUpdate(graph, a, nullptr, BinaryOpType::ADD, b, scaleB, ABELE_TRAILING_ARGUMENTS);
}

void scaledAddTo(Graph& graph, const Tensor& a, const Operand& scaleA, const Tensor& b,
                 const Operand& scaleB, ABELE_TRAILING_PARAMETERS) {
  scaledUpdate(graph, a, &scaleA, BinaryOpType::ADD, b, scaleB, ABELE_TRAILING_ARGUMENTS);
}

void scaledSubtractFrom(Graph& graph, const Tensor& a, const Tensor& b, const Operand& scaleB,
                        ABELE_TRAILING_PARAMETERS) {
  scaledUpdate(graph, a, nullptr, BinaryOpType::SUBTRACT, b, scaleB, ABELE_TRAILING_ARGUMENTS);
}

void scaledSubtractFrom(Graph& graph, const Tensor& a, const Operand& scaleA, const Tensor& b,
                        const Operand& scaleB, ABELE_TRAILING_PARAMETERS) {
  scaledUpdate(graph, a, &scaleA, BinaryOpType::SUBTRACT, b, scaleB, ABELE_TRAILING_ARGUMENTS);
}

}  // namespace popops
