#include "poplibs/ordering.hpp"

#include "poplibs/checks.hpp"
#include "poplibs/lookup.hpp"

namespace abele::poplibs {
namespace {

using program::View;

const View& viewWithAxis(const poplar::Graph& graph, const poplar::Tensor& x, std::int64_t axis,
                         const std::string& name) {
  const View& view = viewOf(graph, x, name);
  check(0 <= axis && axis < view.rank(), "{}: a tensor of shape {} has no axis {}", name,
        view.shape(), axis);
  return view;
}

std::int64_t sizeOfAxes(const View& view, std::int64_t begin, std::int64_t end) {
  return elementCount(pick(view.shape(), axisRange(begin, end)));
}

}  // namespace

TopK topK(poplar::Graph& graph, const poplar::Tensor& x, std::int64_t axis, std::int64_t k,
          bool largest, poplar::program::Sequence& prog, const poplar::DebugContext& debugContext) {
  const std::string name = nameOf(debugContext);
  const View& source = viewWithAxis(graph, x, axis, name);
  const std::int64_t length = source.shape()[axis];
  check(0 <= k && k <= length, "{}: cannot take {} elements from axis {} of {}", name, k, axis,
        source.shape());
  const std::int64_t last = source.rank() - 1;
  Shape shape = source.shape();
  shape[axis] = k;
  const poplar::Tensor positions =
      addVariable(graph, DataType::INT64, shape, movingAxis(source.rank(), axis, last), name);

  const View keys = source.moveAxis(axis, last);
  const std::int64_t rows = sizeOfAxes(keys, 0, last);
  append(prog, [=](program::Builder& b) {
    b.compute(program::Sort{largest}, {keys.reshape({rows, length})},
              {viewOf(positions).moveAxis(axis, last).reshape({rows, k})}, name);
  });
  return {gatherAlong(graph, x, positions, axis, {program::OutOfRange::Skip}, prog, debugContext),
          positions};
}

poplar::Tensor cumulativeSum(poplar::Graph& graph, const poplar::Tensor& x, std::int64_t axis,
                             Summation summation, poplar::program::Sequence& prog,
                             const poplar::DebugContext& debugContext) {
  const std::string name = nameOf(debugContext);
  const View& source = viewWithAxis(graph, x, axis, name);
  check(source.type() != DataType::BOOL, "{}: bool cannot be summed", name);
  poplar::Tensor result =
      addVariable(graph, source.type(), source.shape(), axisRange(0, source.rank()), name);
  if (source.size() == 0) return result;

  const std::int64_t length = source.shape()[axis];
  const auto inOrder = [&](const View& view) {
    const View slabs =
        view.reshape({sizeOfAxes(view, 0, axis), length, sizeOfAxes(view, axis + 1, view.rank())});
    return summation.reverse ? slabs.reverse(1) : slabs;
  };
  const DataType wide =
      isInteger(source.type()) ? DataType::INT64 : widened(x.elementType()).dataType();
  const std::int64_t shift = summation.exclusive ? 1 : 0;
  append(prog, [=, from = inOrder(source).slice(1, 0, length - shift),
                to = inOrder(viewOf(result))](program::Builder& b) {
    const View values = b.temporary(wide, from.shape(), name);
    const View sums = b.temporary(wide, from.shape(), name);
    b.copy(from, values, name);
    b.compute(program::Scan{}, {values}, {sums}, name);
    if (shift > 0) b.discard(to);
    b.fill(to.slice(1, 0, shift), 0, name);
    b.copy(sums, to.slice(1, shift, length), name);
  });
  return result;
}

}  // namespace abele::poplibs
