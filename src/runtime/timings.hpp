#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <vector>

#include "program/module.hpp"

namespace abele::runtime {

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

  /// The entry for the next kernel that is bound. It starts as `fresh`.
  Entry& next(const Entry& fresh);
  /// Before the same kernels are bound again, in the same order, so that they keep their entries.
  void rewind() { next_ = 0; }

  template <class Work>
  void measure(Entry& entry, const Work& work) {
    const bool keepsSpan = spans_++ < mostSpans;
    const auto start = std::chrono::steady_clock::now();
    work();
    const Duration length = std::chrono::steady_clock::now() - start;
    if (!entry.continues) ++entry.runs;
    entry.total += length;
    if (keepsSpan) entry.spans.push_back({start - origin_, length});
  }

  const std::deque<Entry>& entries() const { return entries_; }
  /// Forgets the runs so far.
  void clear();

 private:
  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
  std::deque<Entry> entries_;
  std::size_t next_ = 0;
  std::atomic<std::int64_t> spans_ = 0;
};

}  // namespace abele::runtime
