// A loss over the positions of ragged samples.

#pragma once

#include <map>
#include <memory>
#include <string>

#include "train/losses/loss.hpp"
#include "train/steps/lengths.hpp"

namespace abele::train {

/// The positions of some outputs, of which each sample has a number of its own.
struct Positions {
  data::Spans spans;
  /// Among a batch's lengths.
  std::size_t index;
  /// By output, the axis that they lie along in the type of a sample.
  std::map<std::string, std::int64_t> axes;
};

/// `loss` takes each position for a sample of length 1. It is shown the padding as that of a short
/// batch, which every loss leaves out of its mean and its figures.
std::unique_ptr<Loss> overPositions(std::unique_ptr<Loss> loss, Positions positions);

}  // namespace abele::train
