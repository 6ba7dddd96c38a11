#include "poplibs/lookup.hpp"

#include "poplibs/checks.hpp"

namespace abele::poplibs {
namespace {

using program::View;

/// The table as a step takes it: the indexed axis first, and an axis of size 1 in its place.
View entriesOf(const View& table, std::int64_t axis) {
  return table.moveAxis(axis, 0).repeat(axis + 1, 1);
}

Shape pointsOf(const View& table, const View& indices, std::int64_t axis, const std::string& name) {
  check(isInteger(indices.type()) && indices.rank() == table.rank() && 0 <= axis &&
            axis < table.rank(),
        "{}: {} indices of shape {} cannot index axis {} of {}", name, indices.type(),
        indices.shape(), axis, table.shape());
  Shape others = table.shape();
  others[axis] = 1;
  const std::optional<Shape> points = broadcastShape(others, indices.shape());
  check(points.has_value(), "{}: indices of shape {} do not broadcast against a table of shape {}",
        name, indices.shape(), table.shape());
  return *points;
}

}  // namespace

poplar::Tensor gatherAlong(poplar::Graph& graph, const poplar::Tensor& table,
                           const poplar::Tensor& indices, std::int64_t axis, program::Gather gather,
                           poplar::program::Sequence& prog,
                           const poplar::DebugContext& debugContext) {
  const std::string name = nameOf(debugContext);
  const View& source = viewOf(graph, table, name);
  const Shape points = pointsOf(source, viewOf(graph, indices, name), axis, name);
  poplar::Tensor result =
      addVariable(graph, source.type(), points, axisRange(0, source.rank()), name);
  const std::vector inputs{
      entriesOf(source, axis).broadcastTo(concatenated({source.shape()[axis]}, points)),
      viewOf(indices).broadcastTo(points)};
  append(prog, [=](program::Builder& b) { b.compute(gather, inputs, {viewOf(result)}, name); });
  return result;
}

void scatterAlong(poplar::Graph& graph, const poplar::Tensor& table, const poplar::Tensor& indices,
                  const poplar::Tensor& updates, std::int64_t axis, program::Scatter scatter,
                  poplar::program::Sequence& prog, const poplar::DebugContext& debugContext) {
  const std::string name = nameOf(debugContext);
  const View& target = writeableView(graph, table, name);
  const Shape points = pointsOf(target, viewOf(graph, indices, name), axis, name);
  const View& values = viewOf(graph, updates, name);
  check(values.type() == target.type() && values.shape() == points,
        "{}: the updates must be {} {}, but are {} {}", name, target.type(), points, values.type(),
        values.shape());
  append(prog, [=](program::Builder& b) {
    b.scatter(scatter, entriesOf(target, axis), viewOf(indices).broadcastTo(points), values, name);
  });
}

}  // namespace abele::poplibs
