#include "train/options/settings.hpp"

#include "train/options/table.hpp"

namespace abele::train {

std::vector<Setting> settingsOf(const TrainerOptions& trainer, const RunOptions& run,
                                const DataOptions& data, std::int64_t batchSize, bool forRanks) {
  using enum OptionRole;
  AllOptions values{trainer, run, data};
  values.trainer.batchSize = batchSize;
  const std::vector<Option> options = optionsOf(values);
  std::vector<Setting> settings;
  for (const OptionRole role : {Fixed, Adjustable, Derived, Agreed}) {
    const Setting::Kind kind = role == Adjustable ? Setting::Adjustable : Setting::Flag;
    for (const Option& option : options) {
      if (option.role != role || (role == Agreed && !forRanks)) continue;
      settings.push_back({option.name, option.stored.value_or(""), kind});
    }
  }
  return settings;
}

}  // namespace abele::train
