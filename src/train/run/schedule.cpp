#include "train/run/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.hpp"
#include "train/options/table.hpp"

namespace abele::train {

LearningRates::LearningRates(const RunOptions& options, const double& peak,
                             std::optional<std::int64_t> stepsPerEpoch)
    : options_(options), peak_(peak), steps_(stepsPerEpoch.value_or(0) * options.epochs) {
  require(
      stepsPerEpoch || options.schedule != Schedule::Cosine,
      "the schedule cosine needs the number of batches in an epoch, which this data does not tell");
  require(options.warmupSteps >= 0, "the warm-up must be at least 0 steps, and is {}",
          options.warmupSteps);
  require(!stepsPerEpoch || options.warmupSteps <= steps_,
          "the warm-up must be from 0 to the run's {} steps, and is {}", steps_,
          options.warmupSteps);
  require(!options.minLearningRate || options.schedule == Schedule::Cosine,
          "a least learning rate applies only to the schedule cosine");
  const double least = options.minLearningRate.value_or(0);
  require(0 <= least && least <= peak,
          "the least learning rate must be from 0 to the learning rate {}, and is {}", peak, least);
  if (options.schedule != Schedule::Step) {
    require(!options.decayEvery && !options.decayFactor,
            "a period or a factor of decay applies only to the schedule step");
    return;
  }
  require(options.decayEvery.value_or(0) >= 1,
          "the schedule step needs a number of epochs to decay every, of at least 1");
  const double factor = options.decayFactor.value_or(defaults::decayFactor);
  require(0 < factor && factor <= 1, "the decay factor must be above 0 and at most 1, and is {}",
          factor);
}

double LearningRates::at(std::int64_t step, std::int64_t epoch) const {
  const std::int64_t warmup = options_.warmupSteps;
  double rate = peak_;
  if (options_.schedule == Schedule::Step) {
    const std::int64_t falls = epoch / *options_.decayEvery;
    rate *= std::pow(options_.decayFactor.value_or(defaults::decayFactor), falls);
  }
  if (step < warmup) return rate * static_cast<double>(step + 1) / static_cast<double>(warmup);
  if (options_.schedule != Schedule::Cosine) return rate;
  const double done =
      static_cast<double>(step - warmup) / std::max<std::int64_t>(steps_ - warmup, 1);
  return std::lerp(std::min(options_.minLearningRate.value_or(0), peak_), peak_,
                   (1 + std::cos(std::numbers::pi * std::min(done, 1.0))) / 2);
}

}  // namespace abele::train
