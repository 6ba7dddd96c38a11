// A kernel that only moves memory waits for it, and one that multiplies leaves the memory idle. So
// kernels note what their thread will touch next, and the multiply loop fetches that as it goes.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "cpu/workspace.hpp"

namespace abele::cpu {

/// It changes no result, and its addresses need not stay valid.
class Lookahead {
 public:
  static Lookahead& ofThisThread() {
    thread_local Lookahead own;
    return own;
  }

  /// `count` runs, `stride` bytes apart. If it is full, it forgets the oldest.
  void add(const void* first, std::int64_t bytes, std::int64_t count = 1, std::int64_t stride = 0) {
    if (bytes <= 0 || count <= 0) return;
    if (stride == bytes) bytes *= std::exchange(count, 1);
    if (end_ - begin_ == queue_.size()) ++begin_;
    queue_[end_++ % queue_.size()] = {static_cast<const std::byte*>(first), 0, bytes, count,
                                      stride};
  }

  /// Given a loop's counter whenever that is read, it returns by how much it last moved.
  std::int64_t stepOf(const void* counter, std::int64_t value) {
    if (value != counted_ || counter != counter_)
      step_ = counter == counter_ ? value - counted_ : 0;
    counter_ = counter;
    counted_ = value;
    return step_;
  }

  bool empty() const { return begin_ == end_; }

  /// Asks for the next few lines to be brought to the second-level cache. It must not be empty.
  [[gnu::always_inline]] void fetch() {
    constexpr std::int64_t lines = 8;
    Runs& runs = queue_[begin_ % queue_.size()];
    const std::byte* const next = runs.start + runs.done;
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < lines; ++i) __builtin_prefetch(next + i * cacheLine, 0, 2);
    runs.done += lines * cacheLine;
    if (runs.done < runs.bytes) return;
    runs.start += runs.stride;
    runs.done = 0;
    if (--runs.count == 0) ++begin_;
  }

 private:
  struct Runs {
    const std::byte* start;
    std::int64_t done, bytes, count, stride;
  };

  std::array<Runs, 16> queue_{};
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  const void* counter_ = nullptr;
  std::int64_t counted_ = 0;
  std::int64_t step_ = 0;
};

}  // namespace abele::cpu
