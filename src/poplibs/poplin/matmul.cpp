#include "poplin/MatMul.hpp"

#include "poplar/emission.hpp"
#include "poplibs/checks.hpp"
#include "poplibs/dense.hpp"
#include "poplibs/poplin/common.hpp"
#include "popops/ScaledAdd.hpp"

namespace poplin {
namespace {

using namespace abele;
using namespace abele::poplibs;
using poplar::DebugContext;
using poplar::Graph;
using poplar::OptionFlags;
using poplar::Tensor;
using poplar::Type;
using poplar::program::Sequence;
using Sizes = std::vector<std::size_t>;

/// `rank` is 2 for a plain product, and 3 for a grouped one.
void checkProduct(std::size_t rank, const Sizes& a, const Sizes& b, const OptionFlags& options,
                  const std::string& name) {
  checkPlannerOptions(options, name);
  check(a.size() == rank && b.size() == rank && a.back() == b[rank - 2] &&
            (rank == 2 || a[0] == b[0]),
        "{}: the operands must be {}, not {} and {}", name,
        rank == 2 ? "[M, K] and [K, N]" : "[G, M, K] and [G, K, N]", a, b);
}

Tensor multiply(Graph& graph, std::size_t rank, const Tensor& a, const Tensor& b,
                const Type& outputType, Sequence& prog, const std::string& name,
                const OptionFlags& options) {
  checkProduct(rank, a.shape(), b.shape(), options, name);
  requireFloats(b, a.elementType(), shapeOf(b), "right operand", name);
  const Type type = productType(a.elementType(), outputType, name);
  const Tensor left = withType(graph, a, type, prog, name);
  const Tensor right = withType(graph, b, type, prog, name);
  return withType(graph, batchedMatMul(graph, left, right, prog, name), outputType, prog, name);
}

void checkOutput(const Graph& graph, const Tensor& output, const Tensor& a, const Tensor& b,
                 const OptionFlags& options, const std::string& name) {
  checkProduct(2, a.shape(), b.shape(), options, name);
  requireFloats(output, output.elementType(), {shapeOf(a)[0], shapeOf(b)[1]}, "output", name);
  writeableView(graph, output, name);
}

enum class Side { Left, Right };

/// Row-major: the kernel then reads a left operand in place, and packs a right one fastest.
Tensor createOperand(Graph& graph, std::size_t rank, Side side, const Type& type, const Sizes& a,
                     const Sizes& b, const DebugContext& debugContext, const OptionFlags& options) {
  const std::string name = stepName(debugContext, "createMatMulInput");
  checkProduct(rank, a, b, options, name);
  const Sizes& shape = side == Side::Left ? a : b;
  return addVariable(graph, dataTypeOf(type), Shape(shape.begin(), shape.end()), axisRange(0, rank),
                     name);
}

}  // namespace

Tensor matMul(Graph& graph, const Tensor& a, const Tensor& b, Sequence& prog,
              const DebugContext& debugContext, const OptionFlags& options, PlanningCache* cache) {
  return matMul(graph, a, b, prog, a.elementType(), debugContext, options, cache);
}

Tensor matMul(Graph& graph, const Tensor& a, const Tensor& b, Sequence& prog,
              const Type& outputType, const DebugContext& debugContext, const OptionFlags& options,
              PlanningCache*) {
  return multiply(graph, 2, a, b, outputType, prog, stepName(debugContext, "matMul"), options);
}

void matMulWithOutput(Graph& graph, const Tensor& a, const Tensor& b, const Tensor& output,
                      Sequence& prog, const DebugContext& debugContext, const OptionFlags& options,
                      PlanningCache*) {
  const std::string name = stepName(debugContext, "matMulWithOutput");
  checkOutput(graph, output, a, b, options, name);
  const Tensor product = multiply(graph, 2, a, b, output.elementType(), prog, name, options);
  prog.add(poplar::program::Copy(product, output, false, name));
}

Tensor matMulGrouped(Graph& graph, const Tensor& a, const Tensor& b, Sequence& prog,
                     const Type& outputType, const DebugContext& debugContext,
                     const OptionFlags& options, PlanningCache*) {
  return multiply(graph, 3, a, b, outputType, prog, stepName(debugContext, "matMulGrouped"),
                  options);
}

void matMulAcc(Graph& graph, const Tensor& c, float k, const Tensor& a, const Tensor& b,
               Sequence& prog, const DebugContext& debugContext, const OptionFlags& options,
               PlanningCache* cache) {
  const Tensor scale = addConstant(graph, Array::of<float>({}, {k}), "k");
  matMulAcc(graph, c, scale, a, b, prog, debugContext, options, cache);
}

void matMulAcc(Graph& graph, const Tensor& c, const Tensor& k, const Tensor& a, const Tensor& b,
               Sequence& prog, const DebugContext& debugContext, const OptionFlags& options,
               PlanningCache*) {
  const std::string name = stepName(debugContext, "matMulAcc");
  checkOutput(graph, c, a, b, options, name);
  check(k.numElements() == 1, "{}: k must have one element, but is {}", name, shapeOf(k));
  const Tensor product = multiply(graph, 2, a, b, c.elementType(), prog, name, options);
  popops::scaledAddTo(graph, c, product, k.reshape({}), prog, name);
}

Tensor createMatMulInputLHS(Graph& graph, const Type& inputType, const Type&, const Sizes& aShape,
                            const Sizes& bShape, const DebugContext& debugContext,
                            const OptionFlags& options, PlanningCache*) {
  return createOperand(graph, 2, Side::Left, inputType, aShape, bShape, debugContext, options);
}

Tensor createMatMulInputLHS(Graph& graph, const Type& type, const Sizes& aShape,
                            const Sizes& bShape, const DebugContext& debugContext,
                            const OptionFlags& options, PlanningCache*) {
  return createOperand(graph, 2, Side::Left, type, aShape, bShape, debugContext, options);
}

Tensor createMatMulInputRHS(Graph& graph, const Type& inputType, const Type&, const Sizes& aShape,
                            const Sizes& bShape, const DebugContext& debugContext,
                            const OptionFlags& options, PlanningCache*) {
  return createOperand(graph, 2, Side::Right, inputType, aShape, bShape, debugContext, options);
}

Tensor createMatMulInputRHS(Graph& graph, const Type& type, const Sizes& aShape,
                            const Sizes& bShape, const DebugContext& debugContext,
                            const OptionFlags& options, PlanningCache*) {
  return createOperand(graph, 2, Side::Right, type, aShape, bShape, debugContext, options);
}

Tensor createMatMulGroupedInputLHS(Graph& graph, const Type& inputType, const Type&,
                                   const Sizes& aShape, const Sizes& bShape,
                                   const DebugContext& debugContext, const OptionFlags& options,
                                   PlanningCache*) {
  return createOperand(graph, 3, Side::Left, inputType, aShape, bShape, debugContext, options);
}

Tensor createMatMulGroupedInputRHS(Graph& graph, const Type& inputType, const Type&,
                                   const Sizes& aShape, const Sizes& bShape,
                                   const DebugContext& debugContext, const OptionFlags& options,
                                   PlanningCache*) {
  return createOperand(graph, 3, Side::Right, inputType, aShape, bShape, debugContext, options);
}

}  // namespace poplin
