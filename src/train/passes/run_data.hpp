#pragma once

#include <optional>

#include "abele/trainer.hpp"

namespace abele::train {

/// What a run trains and validates on. A folder of splits gives its own for each. What is given
/// must outlive it.
struct RunData {
  RunData(const TrainerData& given, const std::optional<TrainerData>& givenValidation);

  /// Throws now, where that costs little, what decoding would throw during the run.
  void findDamagedPictures(int epochs, const std::function<void()>& interruptCheck) const;

  TrainerData training;
  std::optional<TrainerData> validation;
};

}  // namespace abele::train
