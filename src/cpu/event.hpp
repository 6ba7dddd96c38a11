#pragma once

#include <atomic>
#include <cstdint>

namespace abele::cpu {

/// Lets threads wait for a condition on atomics that other threads change.
class Event {
 public:
  /// Call it after each change.
  void notify() {
    ++changes_;
    if (sleepers_ > 0) changes_.notify_all();
  }

  /// With `eager` it polls for a moment before it sleeps, which is right only if each of the
  /// threads concerned has a core.
  template <class Condition>
  void waitUntil(const Condition& holds, bool eager) {
    for (std::uint32_t seen = changes_; !holds(); seen = changes_) waitForChange(seen, eager);
  }

 private:
  void waitForChange(std::uint32_t seen, bool eager);

  std::atomic<std::uint32_t> changes_ = 0;
  std::atomic<int> sleepers_ = 0;
};

}  // namespace abele::cpu
