#include "train/profiling.hpp"

#include <chrono>

namespace abele::train {

Profile profileOf(const Step& step, const Arrays& inputs) {
  using Clock = std::chrono::steady_clock;
  step.run(inputs);
  step.takeProfile();
  const Clock::time_point end = Clock::now() + std::chrono::seconds(1);
  while (Clock::now() < end) step.run(inputs);
  return step.takeProfile();
}

}  // namespace abele::train
