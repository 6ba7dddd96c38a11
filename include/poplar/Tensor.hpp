#pragma once

#include <cstddef>
#include <iosfwd>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "poplar/ArrayRef.hpp"
#include "poplar/Interval.hpp"
#include "poplar/Type.hpp"

namespace abele {
struct TensorState;
}

namespace poplar {

enum class UpsampleMethod { REPEAT };

/// A shape over elements of a graph's variables. Every method that returns a Tensor returns a view
/// of the same elements: none copies, and none costs time per element.
class Tensor {
 public:
  /// Not valid().
  Tensor() = default;
  explicit Tensor(std::shared_ptr<const abele::TensorState> state) : state_(std::move(state)) {}

  /// Drops the first dimension.
  Tensor operator[](std::size_t index) const;
  /// Drops as many dimensions as there are indices.
  Tensor index(ArrayRef<std::size_t> indices) const;
  Tensor slice(std::size_t begin, std::size_t end, unsigned dimension = 0) const;
  Tensor slice(const Interval& interval, unsigned dimension = 0) const;
  /// Slices the leading dimensions.
  Tensor slice(ArrayRef<std::size_t> begin, ArrayRef<std::size_t> end) const;
  std::vector<Tensor> slices(ArrayRef<Interval> intervals, unsigned dimension = 0) const;
  /// For each list of intervals, the concatenation of its slices.
  std::vector<Tensor> slices(const std::vector<std::vector<Interval>>& intervals,
                             unsigned dimension = 0) const;
  /// Every `stride`th index, from 0.
  Tensor subSample(unsigned stride, unsigned dimension) const;
  Tensor reverse(unsigned dimension) const;

  Tensor reshape(ArrayRef<std::size_t> shape) const;
  /// Replaces dimensions [begin, end) by `dimensions`.
  Tensor reshapePartial(unsigned begin, unsigned end, ArrayRef<std::size_t> dimensions) const;
  Tensor flatten() const;
  /// Merges dimensions [begin, end).
  Tensor flatten(unsigned begin, unsigned end) const;
  /// Inserts a dimension of 1 before each of these, which may repeat or equal the rank.
  Tensor expand(ArrayRef<std::size_t> positions) const;
  /// Drops these dimensions, which must be 1.
  Tensor squeeze(ArrayRef<std::size_t> dimensions) const;

  /// Dimension i of the result is dimension permutation[i] of this tensor.
  Tensor dimShuffle(ArrayRef<unsigned> permutation) const;
  /// Moves each source dimension to its destination. The others keep their order.
  Tensor dimShufflePartial(ArrayRef<unsigned> sources, ArrayRef<unsigned> destinations) const;
  Tensor dimRoll(unsigned dimension, unsigned destination = 0) const;
  /// Of a matrix.
  Tensor transpose() const;

  /// Repeats the whole dimension: a b becomes a b a b.
  Tensor broadcast(unsigned count, unsigned dimension) const;
  /// Repeats each index: a b becomes a a b b.
  Tensor upsample(unsigned scale, unsigned dimension,
                  UpsampleMethod method = UpsampleMethod::REPEAT) const;
  /// The same bits as another type of the same size.
  Tensor reinterpret(const Type& type) const;

  bool valid() const { return state_ != nullptr; }
  Type elementType() const;
  unsigned rank() const;
  std::vector<std::size_t> shape() const;
  std::size_t dim(unsigned dimension) const;
  std::size_t numElements() const;
  /// Such as "{2,3}".
  std::string shapeToString() const;
  /// The name of the variable that holds the first element.
  std::string getDebugStr() const;

  /// Whether row-major order visits consecutive elements of one variable.
  bool isContiguous() const;
  /// Whether some element occurs twice.
  bool containsAliases() const;
  bool containsConstant() const;
  /// Neither of the above.
  bool isParallelWriteable() const;
  bool intersectsWith(const Tensor& other) const;

  /// Whether both have the same elements, in the same shape.
  bool operator==(const Tensor& other) const;
  bool operator!=(const Tensor& other) const { return !(*this == other); }

  /// For Abele's own layers. Throws unless valid().
  const abele::TensorState& state() const;

 private:
  std::shared_ptr<const abele::TensorState> state_;
};

Tensor concat(ArrayRef<Tensor> tensors, unsigned dimension = 0);
Tensor concat(const Tensor& first, const Tensor& second, unsigned dimension = 0);
/// Adds `second`, which lacks the dimension, as one more slice of `first`.
Tensor append(const Tensor& first, const Tensor& second, unsigned dimension = 0);

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

}  // namespace poplar
