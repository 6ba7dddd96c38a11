// The gradients of the non-linearities, as plain loops.

#pragma once

#include <boost/multi_array.hpp>
#include <cstddef>
#include <popnn/NonLinearityDef.hpp>
#include <poputil/exceptions.hpp>

namespace poplibs_test {

/// Turns the output's gradient into the input's. `activations` are the inputs or the outputs, as
/// NonLinearityType says. A softmax takes all the elements as one row.
void bwdNonLinearity(popnn::NonLinearityType type, const double* activations, double* deltas,
                     std::size_t count);

/// A softmax runs along the last dimension.
template <std::size_t rank>
void bwdNonLinearity(popnn::NonLinearityType type,
                     const boost::multi_array<double, rank>& activations,
                     boost::multi_array<double, rank>& deltas) {
  if (activations.num_elements() != deltas.num_elements()) {
    throw poputil::poplibs_error("bwdNonLinearity: the activations and deltas differ in size");
  }
  const std::size_t row = deltas.shape()[rank - 1];
  for (std::size_t first = 0; first < deltas.num_elements(); first += row) {
    bwdNonLinearity(type, activations.data() + first, deltas.data() + first, row);
  }
}

}  // namespace poplibs_test
