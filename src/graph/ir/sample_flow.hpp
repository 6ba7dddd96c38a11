// Whether the samples of a batch depend on each other. They are followed from the inputs through
// the primitives, by what each definition says of its axes.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/ir/value.hpp"

namespace abele {

/// What has become of the samples in one tensor.
struct SampleFlow {
  enum class Kind {
    Absent,  ///< It depends on no sample.
    Apart,   ///< Each element depends on one.
    Summed,  ///< It is a sum over the samples, of terms that each depend on one.
    Mixed,   ///< Anything else, and what is not known.
  };

  /// What mixes them. Of several causes, the last here is kept.
  enum class Cause {
    Arithmetic,
    Picking,  ///< A slice or indices take some samples to the places of others.
    Links,    ///< The data names samples by their places in the batch, as a graph's edges do.
  };

  Kind kind = Kind::Absent;
  /// If apart, the element at row-major position p belongs to sample p / stride % count. A Reshape
  /// does not change that.
  std::int64_t stride = 0;
  /// If summed, the constants that its sums are multiplied by, ascending.
  std::vector<double> factors = {};
  /// If summed, the numbers that went into its terms and factors that depend on no sample.
  std::vector<double> otherNumbers = {};
  /// The node at which samples first meet.
  std::string meeting = {};
  Cause cause = Cause::Arithmetic;

  bool samplesMeet() const { return kind == Kind::Summed || kind == Kind::Mixed; }
};

/// The axis along which `count` samples lie `stride` elements apart, if there is one.
std::optional<std::int64_t> axisOfSamples(const Shape& shape, std::int64_t stride,
                                          std::int64_t count);

/// For each of the results. `count` is at least 2, and `axes` gives the axis of each input that has
/// samples. It may add ops to the graph.
std::vector<SampleFlow> followSamples(Graph& graph, std::int64_t count,
                                      const std::map<std::string, std::int64_t>& axes,
                                      const Values& results);

}  // namespace abele
