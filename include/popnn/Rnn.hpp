#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "poplar/Type.hpp"

namespace popnn::rnn {

/// A recurrent layer, whose input is [timeSteps, batchSize, layerSizes[0]].
struct RnnParams {
  RnnParams(poplar::Type dataType, std::size_t batchSize, std::size_t timeSteps,
            std::vector<std::size_t> layerSizes)
      : dataType(dataType),
        batchSize(batchSize),
        timeSteps(timeSteps),
        layerSizes(std::move(layerSizes)) {}

  poplar::Type dataType;
  std::size_t batchSize;
  std::size_t timeSteps;
  /// Of the input and of the output.
  std::vector<std::size_t> layerSizes;
  /// The result is every step's output, and not only the last [batchSize, layerSizes[1]].
  bool outputFullSequence = true;
};

}  // namespace popnn::rnn
