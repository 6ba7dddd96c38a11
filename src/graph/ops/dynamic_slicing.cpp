// Operators on a block whose offsets are known only when the model runs. A block that passes the
// end of an axis goes on at its start.

#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

/// The block along one axis.
struct Span {
  std::int64_t axis;
  std::int64_t size;
  /// The axis's own size.
  std::int64_t whole;
  Value offset;

  Value wrapped(Value positions) const { return mod(positions, scalarLike(positions, whole)); }
  Value indices(std::int64_t rank) const {
    return wrapped(iota(offset.graph(), size, axis, rank) + offset);
  }
};

std::vector<Span> spansOf(const Node& n) {
  const Value x = n.input();
  const Axes axes = normaliseAxes(n.ints("axes"), x.rank());
  const Shape sizes = n.ints("sizes");
  require(sizes.size() == axes.size(), "axes {} and sizes {} must have one length", axes, sizes);
  require(isInteger(n.input(1).type()) && n.input(1).size() == std::ssize(axes),
          "it needs an integer offset for each of the axes {}, but has {}", axes,
          toString(n.input(1).info()));
  const Value offsets = cast(reshape(n.input(1), {std::ssize(axes)}), DataType::INT64);
  std::vector<Span> spans;
  for (std::int64_t i = 0; i < std::ssize(axes); ++i) {
    const std::int64_t whole = x.shape()[axes[i]];
    require(0 < sizes[i] && sizes[i] <= whole, "a block of sizes {} does not fit axes {} of {}",
            sizes, axes, x.shape());
    spans.push_back({axes[i], sizes[i], whole, reshape(slice(offsets, 0, i, i + 1), {})});
  }
  return spans;
}

Value dynamicSlice(const Node& n) {
  Value x = n.input();
  for (const Span& span : spansOf(n)) {
    x = take(x, span.indices(x.rank()), span.axis);
  }
  return x;
}

/// The node's third input at its place, among zeros of the first's shape.
Value placedBlock(const Node& n) {
  const std::vector<Span> spans = spansOf(n);
  Shape shape = n.input().shape();
  for (const Span& span : spans) shape[span.axis] = span.size;
  Value block = n.input(2);
  require(block.shape() == shape, "the block must have the shape {}, but has {}", shape,
          block.shape());
  for (const Span& span : spans) {
    shape[span.axis] = span.whole;
    block = addAt(filled(n.graph(), {block.type(), shape}, 0), span.indices(block.rank()), block,
                  span.axis);
  }
  return block;
}

Value isInBlock(const Node& n) {
  Value inside = scalar(n.graph(), DataType::BOOL, 1);
  for (const Span& span : spansOf(n)) {
    const Value positions = iota(n.graph(), span.whole, span.axis, n.input().rank());
    inside = logicalAnd(inside, less(span.wrapped(positions - span.offset), span.size));
  }
  return inside;
}

}  // namespace

Operators dynamicSlicing() {
  return {
      formula("DynamicSlice", {2}, dynamicSlice).in(graphcoreDomain),
      formula("DynamicUpdate", {3},
              [](const Node& n) { return where(isInBlock(n), placedBlock(n), n.input()); })
          .in(graphcoreDomain),
      formula("DynamicAdd", {3}, [](const Node& n) { return n.input() + placedBlock(n); })
          .in(graphcoreDomain),
      formula("DynamicZero", {2}, [](const Node& n) { return where(isInBlock(n), 0, n.input()); })
          .in(graphcoreDomain),
  };
}

}  // namespace abele::ops
