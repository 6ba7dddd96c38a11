// What a loss must know of labels beyond those of its own data.

#pragma once

#include <cstddef>
#include <map>
#include <vector>

namespace abele::train {

/// Whether some data is all there is, or one of the batches that come in turn.
enum class Portion { Whole, Batch };

/// The class weights that balance the data that was last trained on, for each loss.
using BalancedWeights = std::map<std::size_t, std::vector<double>>;

struct LabelScope {
  Portion portion;
  /// A loss for training on whole data sets its own.
  BalancedWeights& balanced;
};

}  // namespace abele::train
