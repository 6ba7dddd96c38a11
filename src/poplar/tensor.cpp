#include <algorithm>
#include <ostream>

#include "poplar/footprint.hpp"
#include "poplar/graph_state.hpp"

namespace poplar {
namespace {

using abele::Axes;
using abele::require;
using abele::Shape;
using abele::TensorState;
using abele::viewOf;
using abele::program::Piece;
using abele::program::Variable;
using abele::program::View;

template <class T>
Shape signedValues(ArrayRef<T> values) {
  return Shape(values.begin(), values.end());
}

/// Another view of the same graph's elements, of the same type.
Tensor like(const Tensor& tensor, View view) {
  const TensorState& state = tensor.state();
  return Tensor(
      std::make_shared<TensorState>(TensorState{state.graph, std::move(view), state.type}));
}

void requireDimension(const Tensor& tensor, std::size_t dimension, std::string_view caller) {
  require<index_error>(dimension < tensor.rank(), "{}: a tensor of shape {} has no dimension {}",
                       caller, viewOf(tensor).shape(), dimension);
}

/// The dimensions [begin, end).
Shape dimensionsOf(const Tensor& tensor, unsigned begin, unsigned end, std::string_view caller) {
  const Shape& shape = viewOf(tensor).shape();
  require<index_error>(begin <= end && end <= shape.size(),
                       "{}: a tensor of shape {} has no dimensions [{}, {})", caller, shape, begin,
                       end);
  return {shape.begin() + begin, shape.begin() + end};
}

Tensor reshaped(const Tensor& tensor, const Shape& shape) {
  const View& view = viewOf(tensor);
  require<tensor_creation_error>(abele::elementCount(shape) == view.size(),
                                 "reshape: a tensor of shape {} cannot have the shape {}",
                                 view.shape(), shape);
  return like(tensor, view.reshape(shape));
}

/// Inserts an axis of `count` copies at `axis`, and merges it with `dimension`, which is beside it.
Tensor repeated(const Tensor& tensor, unsigned count, unsigned dimension, unsigned axis) {
  Shape shape = viewOf(tensor).shape();
  shape[dimension] *= count;
  return like(tensor, viewOf(tensor).repeat(axis, count).reshape(shape));
}

}  // namespace

const TensorState& Tensor::state() const {
  require<poplar_error>(valid(), "a default-constructed Tensor was used; it refers to nothing");
  return *state_;
}

Tensor Tensor::operator[](std::size_t index) const {
  const View& view = viewOf(*this);
  require<index_error>(view.rank() > 0 && index < dim(0),
                       "index {} is out of range for a tensor of shape {}", index, view.shape());
  const Shape rest(view.shape().begin() + 1, view.shape().end());
  return like(*this, view.slice(0, index, index + 1).reshape(rest));
}

Tensor Tensor::index(ArrayRef<std::size_t> indices) const {
  Tensor result = *this;
  for (const std::size_t index : indices) result = result[index];
  return result;
}

Tensor Tensor::slice(std::size_t begin, std::size_t end, unsigned dimension) const {
  requireDimension(*this, dimension, "slice");
  require<index_error>(begin <= end && end <= dim(dimension),
                       "slice: [{}, {}) is out of range for dimension {} of shape {}", begin, end,
                       dimension, viewOf(*this).shape());
  return like(*this, viewOf(*this).slice(dimension, begin, end));
}

Tensor Tensor::slice(const Interval& interval, unsigned dimension) const {
  return slice(interval.begin(), interval.end(), dimension);
}

Tensor Tensor::slice(ArrayRef<std::size_t> begin, ArrayRef<std::size_t> end) const {
  require<index_error>(begin.size() == end.size(), "slice: the corners {} and {} differ in length",
                       begin, end);
  Tensor result = *this;
  for (unsigned i = 0; i < begin.size(); ++i) result = result.slice(begin[i], end[i], i);
  return result;
}

std::vector<Tensor> Tensor::slices(ArrayRef<Interval> intervals, unsigned dimension) const {
  std::vector<Tensor> result;
  for (const Interval& interval : intervals) result.push_back(slice(interval, dimension));
  return result;
}

std::vector<Tensor> Tensor::slices(const std::vector<std::vector<Interval>>& intervals,
                                   unsigned dimension) const {
  std::vector<Tensor> result;
  result.reserve(intervals.size());
  for (const std::vector<Interval>& list : intervals) {
    result.push_back(list.empty() ? slice(0, 0, dimension)
                                  : concat(slices(list, dimension), dimension));
  }
  return result;
}

Tensor Tensor::subSample(unsigned stride, unsigned dimension) const {
  requireDimension(*this, dimension, "subSample");
  require<tensor_creation_error>(stride > 0, "subSample: the stride must not be 0");
  return like(*this, viewOf(*this).slice(dimension, 0, dim(dimension), stride));
}

Tensor Tensor::reverse(unsigned dimension) const {
  requireDimension(*this, dimension, "reverse");
  return like(*this, viewOf(*this).reverse(dimension));
}

Tensor Tensor::reshape(ArrayRef<std::size_t> shape) const {
  return reshaped(*this, signedValues(shape));
}

Tensor Tensor::reshapePartial(unsigned begin, unsigned end,
                              ArrayRef<std::size_t> dimensions) const {
  const std::size_t replaced = dimensionsOf(*this, begin, end, "reshapePartial").size();
  Shape shape = viewOf(*this).shape();
  const auto place = shape.erase(shape.begin() + begin, shape.begin() + begin + replaced);
  shape.insert(place, dimensions.begin(), dimensions.end());
  return reshaped(*this, shape);
}

Tensor Tensor::flatten() const { return reshape({numElements()}); }

Tensor Tensor::flatten(unsigned begin, unsigned end) const {
  const std::size_t merged = abele::elementCount(dimensionsOf(*this, begin, end, "flatten"));
  return reshapePartial(begin, end, {merged});
}

Tensor Tensor::expand(ArrayRef<std::size_t> positions) const {
  std::vector<std::size_t> descending = positions.cloneAsVector();
  std::ranges::sort(descending, std::greater());
  Shape shape = viewOf(*this).shape();
  for (const std::size_t position : descending) {
    require<index_error>(position <= rank(), "expand: position {} is beyond the shape {}", position,
                         viewOf(*this).shape());
    shape.insert(shape.begin() + position, 1);
  }
  return reshaped(*this, shape);
}

Tensor Tensor::squeeze(ArrayRef<std::size_t> dimensions) const {
  const Shape& shape = viewOf(*this).shape();
  for (const std::size_t dimension : dimensions) {
    requireDimension(*this, dimension, "squeeze");
    require<tensor_creation_error>(shape[dimension] == 1,
                                   "squeeze: dimension {} of shape {} is not 1", dimension, shape);
  }
  return reshaped(*this, abele::pick(shape, abele::otherAxes(signedValues(dimensions), rank())));
}

Tensor Tensor::dimShuffle(ArrayRef<unsigned> permutation) const {
  const Axes axes = signedValues(permutation);
  require<tensor_creation_error>(abele::isPermutation(axes, rank()),
                                 "dimShuffle: {} is not a permutation of the dimensions of {}",
                                 axes, viewOf(*this).shape());
  return like(*this, viewOf(*this).permute(axes));
}

Tensor Tensor::dimShufflePartial(ArrayRef<unsigned> sources,
                                 ArrayRef<unsigned> destinations) const {
  const auto thenOthers = [&](const Axes& axes) {
    return abele::concatenated(axes, abele::otherAxes(axes, rank()));
  };
  const Axes from = thenOthers(signedValues(sources));
  const Axes to = thenOthers(signedValues(destinations));
  require<tensor_creation_error>(
      sources.size() == destinations.size() && from.size() == rank() && to.size() == rank(),
      "dimShufflePartial: {} and {} must each name as many distinct dimensions of {}", sources,
      destinations, viewOf(*this).shape());
  return like(*this, viewOf(*this).permute(abele::pick(from, abele::inversePermutation(to))));
}

Tensor Tensor::dimRoll(unsigned dimension, unsigned destination) const {
  requireDimension(*this, std::max(dimension, destination), "dimRoll");
  return like(*this, viewOf(*this).moveAxis(dimension, destination));
}

Tensor Tensor::transpose() const {
  require<tensor_creation_error>(rank() == 2, "transpose: a tensor of shape {} is not a matrix",
                                 viewOf(*this).shape());
  return dimRoll(1);
}

Tensor Tensor::broadcast(unsigned count, unsigned dimension) const {
  requireDimension(*this, dimension, "broadcast");
  return repeated(*this, count, dimension, dimension);
}

Tensor Tensor::upsample(unsigned scale, unsigned dimension, UpsampleMethod /*method*/) const {
  requireDimension(*this, dimension, "upsample");
  return repeated(*this, scale, dimension, dimension + 1);
}

Tensor Tensor::reinterpret(const Type& type) const {
  const View& view = viewOf(*this);
  require<type_error>(sizeOf(abele::dataTypeOf(type)) == sizeOf(view.type()),
                      "reinterpret: {} and {} differ in size", elementType(), type);
  return Tensor(std::make_shared<TensorState>(
      TensorState{state().graph, view.reinterpret(type.dataType()), type}));
}

Type Tensor::elementType() const { return state().type; }

unsigned Tensor::rank() const { return viewOf(*this).rank(); }

std::vector<std::size_t> Tensor::shape() const {
  const Shape& shape = viewOf(*this).shape();
  return {shape.begin(), shape.end()};
}

std::size_t Tensor::dim(unsigned dimension) const {
  requireDimension(*this, dimension, "dim");
  return viewOf(*this).shape()[dimension];
}

std::size_t Tensor::numElements() const { return viewOf(*this).size(); }

std::string Tensor::shapeToString() const {
  return fmt::format("{{{}}}", fmt::join(viewOf(*this).shape(), ","));
}

std::string Tensor::getDebugStr() const {
  const std::vector<Piece>& pieces = viewOf(*this).pieces();
  return pieces.empty() ? "" : state().graph->variables[pieces[0].variable].name;
}

bool Tensor::isContiguous() const {
  const auto region = viewOf(*this).asFlatRegion();
  return numElements() == 0 || (region && region->isDense());
}

bool Tensor::containsAliases() const { return abele::repeatsAnElement(viewOf(*this)); }

bool Tensor::containsConstant() const {
  return std::ranges::any_of(viewOf(*this).pieces(), [&](const Piece& piece) {
    const Variable::Kind kind = state().graph->variables[piece.variable].kind;
    return kind == Variable::Kind::Constant || kind == Variable::Kind::Index;
  });
}

bool Tensor::isParallelWriteable() const { return !containsConstant() && !containsAliases(); }

bool Tensor::intersectsWith(const Tensor& other) const {
  return state().graph == other.state().graph &&
         abele::shareAnElement(viewOf(*this), viewOf(other));
}

bool Tensor::operator==(const Tensor& other) const {
  if (!valid() || !other.valid()) return valid() == other.valid();
  const View& a = viewOf(*this);
  const View& b = viewOf(other);
  const auto samePiece = [](const Piece& p, const Piece& q) {
    return p.variable == q.variable && p.offset == q.offset && p.position == q.position &&
           p.loops == q.loops;
  };
  return state().graph == other.state().graph && elementType() == other.elementType() &&
         a.shape() == b.shape() && std::ranges::equal(a.pieces(), b.pieces(), samePiece);
}

Tensor concat(ArrayRef<Tensor> tensors, unsigned dimension) {
  require<tensor_creation_error>(!tensors.empty(), "concat: there are no tensors");
  const Tensor& first = tensors[0];
  requireDimension(first, dimension, "concat");
  const Axes others = abele::otherAxes({dimension}, first.rank());
  const Shape& shape = viewOf(first).shape();
  std::vector<View> views;
  for (const Tensor& tensor : tensors) {
    const View& view = views.emplace_back(viewOf(*first.state().graph, tensor, "concat"));
    require<type_error>(tensor.elementType() == first.elementType(),
                        "concat: the types {} and {} differ", first.elementType(),
                        tensor.elementType());
    require<tensor_creation_error>(
        view.rank() == first.rank() &&
            abele::pick(view.shape(), others) == abele::pick(shape, others),
        "concat: the shapes {} and {} may differ only in dimension {}", shape, view.shape(),
        dimension);
  }
  return like(first, abele::program::concat(views, dimension));
}

Tensor concat(const Tensor& first, const Tensor& second, unsigned dimension) {
  return concat(std::array{first, second}, dimension);
}

Tensor append(const Tensor& first, const Tensor& second, unsigned dimension) {
  return concat(first, second.expand({dimension}), dimension);
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  if (!tensor.valid()) return stream << "<no tensor>";
  return stream << tensor.elementType() << tensor.shapeToString() << " '" << tensor.getDebugStr()
                << "'";
}

std::ostream& operator<<(std::ostream& stream, const Interval& interval) {
  return stream << '[' << interval.begin() << ',' << interval.end() << ')';
}

}  // namespace poplar
