#include "popnn/Loss.hpp"

#include "poplibs/checks.hpp"
#include "poplibs/ordering.hpp"
#include "popops/Cast.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Encoding.hpp"
#include "popops/Reduce.hpp"

namespace popnn {
namespace {

using abele::poplibs::check;
using poplar::DebugContext;
using poplar::Graph;
using poplar::Tensor;
using poplar::UNSIGNED_INT;
using poplar::program::Program;
using poplar::program::Sequence;
using popops::Operation;
using namespace popops::expr;

Tensor bestColumn(Graph& graph, const Tensor& matrix, bool largest, Sequence& prog,
                  const DebugContext& name) {
  check(matrix.rank() == 2, "{}: the input must be a matrix, not {}", name.getPathName(),
        matrix.shape());
  const Tensor columns = abele::poplibs::topK(graph, matrix, 1, 1, largest, prog, name).indices;
  return popops::cast(graph, columns.flatten(), UNSIGNED_INT, prog, name);
}

void requireLabels(const Tensor& outputs, const Tensor& labels, const DebugContext& name) {
  check(outputs.rank() == 2 && labels.numElements() == outputs.dim(0) &&
            !labels.elementType().isFloatingPoint(),
        "{}: outputs of shape {} need two dimensions and an integer label for each row, but the "
        "labels are {} {}",
        name.getPathName(), outputs.shape(), labels.elementType(), labels.shape());
}

}  // namespace

Program calcLoss(Graph& graph, const Tensor& outputs, const Tensor& labels, const Tensor& loss,
                 const Tensor& deltas, LossType type, const DebugContext& debugContext) {
  const DebugContext name(debugContext, "calcLoss");
  requireLabels(outputs, labels, name);
  const Any y = Cast(_1, abele::poplibs::widened(outputs.elementType()));
  const Any label = Cast(_2, UNSIGNED_INT);
  const Any isTarget = label == Cast(_3, UNSIGNED_INT);
  const Any delta = Select(0, Select(y - 1, y, isTarget), label == MASKED_LABEL_CODE);
  // The least positive half or normal float, which keeps the logarithm finite.
  const double epsilon = outputs.elementType() == poplar::HALF ? 0x1p-24 : 0x1p-126;
  const Any term =
      type == SUM_SQUARED_LOSS ? 0.5 * Square(delta) : Select(-Log(y + epsilon), 0, isTarget);

  Sequence prog;
  const std::vector tensors{outputs, labels.flatten().expand({1}),
                            abele::indices(graph, {abele::shapeOf(outputs)[1]})};
  const Tensor terms = popops::map(graph, term, tensors, prog, name);
  popops::mapWithOutput(graph, Cast(delta, deltas.elementType()), tensors, deltas, prog, name);
  popops::reduceWithOutput(graph, terms, loss, {1}, Operation::ADD, prog, name);
  return prog;
}

Program calcLoss(Graph& graph, const Tensor& outputs, const Tensor& labels, const Tensor& loss,
                 const Tensor& deltas, const Tensor& numCorrect, LossType type,
                 const DebugContext& debugContext) {
  return Sequence{calcAccuracy(graph, outputs, labels, numCorrect, debugContext),
                  calcLoss(graph, outputs, labels, loss, deltas, type, debugContext)};
}

Program calcAccuracy(Graph& graph, const Tensor& outputs, const Tensor& labels,
                     const Tensor& numCorrect, const DebugContext& debugContext) {
  const DebugContext name(debugContext, "calcAccuracy");
  requireLabels(outputs, labels, name);
  Sequence prog;
  const Tensor correct =
      popops::map(graph, Cast(_1 == Cast(_2, UNSIGNED_INT), numCorrect.elementType()),
                  {argMax(graph, outputs, prog, name), labels.flatten()}, prog, name);
  popops::reduceWithOutput(graph, correct, numCorrect, {0}, {Operation::ADD, /*update=*/true}, prog,
                           name);
  return prog;
}

Tensor argMax(Graph& graph, const Tensor& matrix, Sequence& prog,
              const DebugContext& debugContext) {
  return bestColumn(graph, matrix, true, prog, {debugContext, "argMax"});
}

Tensor argMin(Graph& graph, const Tensor& matrix, Sequence& prog,
              const DebugContext& debugContext) {
  return bestColumn(graph, matrix, false, prog, {debugContext, "argMin"});
}

}  // namespace popnn
