#pragma once

#include <cstdint>

namespace abele::cpu {

/// The threads that this process should use: its cores, or OMP_NUM_THREADS if that is set.
int availableThreads();

/// How many of `limit` threads are worth waking for work of about this many CPU cycles.
int threadsFor(std::int64_t cycles, int limit);

namespace detail {
using Share = void (*)(const void* work, std::int64_t begin, std::int64_t end, int thread);
void runShares(std::int64_t count, int threads, Share share, const void* work);
}  // namespace detail

/// Splits [0, count) into at most `threads` near-equal runs, and calls `work(begin, end, thread)`
/// for each, at the same time. The split depends on these two numbers alone. If `work` throws, the
/// exception of the lowest run reaches the caller. Calls may be nested. A run may have to wait for
/// the caller's own to end, but only while the system gives its thread no core.
template <class Work>
void parallelFor(std::int64_t count, int threads, const Work& work) {
  const auto share = [](const void* erased, std::int64_t begin, std::int64_t end, int thread) {
    (*static_cast<const Work*>(erased))(begin, end, thread);
  };
  detail::runShares(count, threads, share, &work);
}

}  // namespace abele::cpu
