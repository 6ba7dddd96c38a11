#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "program/module.hpp"

namespace abele::cpu {

class Kernel;

/// The measured times of an executor's steps.
class Timings {
 public:
  using Duration = std::chrono::nanoseconds;

  struct Span {
    /// Since timing began.
    Duration start;
    Duration length;
  };

  /// One step of one replica. A control step's time includes that of its bodies.
  struct Entry {
    const program::Step* step = nullptr;
    int replica = 0;
    /// Steps that can run at the same time are on different tracks.
    int track = 0;
    /// Whether it is a further part of a run that another entry counts.
    bool continues = false;
    std::int64_t runs = 0;
    Duration total{};
    /// Single runs, until there are mostSpans in all.
    std::vector<Span> spans;
  };

  static constexpr std::int64_t mostSpans = 200'000;

  /// A kernel that runs the given one, and keeps its times in a new entry.
  std::unique_ptr<Kernel> timed(std::unique_ptr<Kernel> kernel, Entry entry);

  const std::deque<Entry>& entries() const { return entries_; }
  /// Forgets the runs so far.
  void clear();

 private:
  class Timer;

  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
  std::deque<Entry> entries_;
  std::atomic<std::int64_t> spans_ = 0;
};

}  // namespace abele::cpu
