// The checkpoint of a loop of the user's own, which holds a Trainer's state and no run's.

#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "train/losses/label_scope.hpp"
#include "train/run/learner.hpp"
#include "train/run/records.hpp"

namespace abele::train {

/// What it holds besides the Learner.
struct LoopState {
  std::int64_t epochsBegun = 0;
  /// The model's `abele.data`, as training has filled it in.
  std::string preprocessing;
  std::string note;
  BalancedWeights balanced;
};

void saveLoop(const std::string& path, Learner& learner, const LoopState& state);
/// Changes nothing unless the file is whole, is of this model and these options, and `accept` has
/// not thrown.
void loadLoop(const std::string& path, Learner& learner,
              const std::function<void(const LoopState&)>& accept);

bool isOfOwnLoop(const RecordReader& file);

}  // namespace abele::train
