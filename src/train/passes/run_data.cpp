#include "train/passes/run_data.hpp"

#include "data/pictures/folder.hpp"

namespace abele::train {

TrainerData splitFor(const TrainerData& given, data::Purpose purpose) {
  if (const auto* whole = std::get_if<Dataset>(&given)) return data::partFor(*whole, purpose);
  // A copy of the function would have its own state.
  const auto& batches = std::get<Batches>(given);
  return Batches{std::cref(batches.begin), batches.count, batches.description};
}

RunData::RunData(const TrainerData& given, const std::optional<TrainerData>& givenValidation)
    : training(splitFor(given, data::Purpose::Training)) {
  if (givenValidation) {
    validation = splitFor(*givenValidation, data::Purpose::Validation);
  } else if (const auto* whole = std::get_if<Dataset>(&given)) {
    validation = data::ownValidation(*whole);
  }
}

void RunData::findDamagedPictures(int epochs, const std::function<void()>& interruptCheck) const {
  // A damaged picture for validation would otherwise be met last.
  data::findDamagedPictures(
      {validation ? std::get_if<Dataset>(&*validation) : nullptr, std::get_if<Dataset>(&training)},
      epochs, interruptCheck);
}

}  // namespace abele::train
