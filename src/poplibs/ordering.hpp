// Work that follows the order along one axis: sorting and running sums.

#pragma once

#include <cstdint>

#include "poplar/Graph.hpp"

namespace abele::poplibs {

struct TopK {
  poplar::Tensor values;
  /// INT64 positions along the axis.
  poplar::Tensor indices;
};

/// The k largest or smallest along the axis, best first. Of equal elements the earlier comes
/// first, and NaN is greater than any number.
TopK topK(poplar::Graph& graph, const poplar::Tensor& x, std::int64_t axis, std::int64_t k,
          bool largest, poplar::program::Sequence& prog, const poplar::DebugContext& debugContext);

struct Summation {
  /// Each sum leaves out its own element.
  bool exclusive = false;
  /// Sums run from the end.
  bool reverse = false;
};

/// Running sums of x's type. A 16-bit float is summed in float.
poplar::Tensor cumulativeSum(poplar::Graph& graph, const poplar::Tensor& x, std::int64_t axis,
                             Summation summation, poplar::program::Sequence& prog,
                             const poplar::DebugContext& debugContext);

}  // namespace abele::poplibs
