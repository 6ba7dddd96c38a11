#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <future>
#include <utility>

#include "abele/dataset.hpp"

namespace abele::data {

/// Gives `gather(0)`, `gather(1)` and so on, and gathers each while the one before it is in use.
class ReadAhead {
 public:
  ReadAhead(std::size_t count, std::function<Arrays(std::size_t)> gather)
      : count_(count), gather_(std::move(gather)) {
    start(std::launch::deferred);
  }

  /// Throws what gathering this batch threw.
  Arrays next() {
    // Starting a thread would take longer than a quick batch does.
    constexpr std::chrono::microseconds quick(500);
    auto [arrays, time] = coming_.get();
    start(time > quick ? std::launch::async : std::launch::deferred);
    return std::move(arrays);
  }

 private:
  using Clock = std::chrono::steady_clock;

  void start(std::launch policy) {
    if (started_ == count_) return;
    coming_ = std::async(policy, [gather = gather_, index = started_++] {
      const Clock::time_point begin = Clock::now();
      Arrays arrays = gather(index);
      return std::pair(std::move(arrays), Clock::now() - begin);
    });
  }

  std::size_t count_;
  std::size_t started_ = 0;
  std::function<Arrays(std::size_t)> gather_;
  std::future<std::pair<Arrays, Clock::duration>> coming_;
};

}  // namespace abele::data
