#pragma once

#include <optional>

#include "abele/trainer.hpp"
#include "data/pictures/splits.hpp"

namespace abele::train {

/// The split that suits the purpose, or else the data as it is. What is given must outlive it.
TrainerData splitFor(const TrainerData& given, data::Purpose purpose);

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
