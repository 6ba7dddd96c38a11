#pragma once

#include <cstdint>

namespace abele::cpu {

/// The threads that this process should use: its cores, or OMP_NUM_THREADS if that is set.
int availableThreads();

/// How many of `limit` threads are worth waking for work of about this many CPU cycles.
int threadsFor(std::int64_t cycles, int limit);

namespace detail {

/// A function of (begin, end, thread), which must outlive this.
struct Work {
  template <class Function>
  explicit Work(const Function* function)
      : function(function),
        call([](const void* erased, std::int64_t begin, std::int64_t end, int thread) {
          (*static_cast<const Function*>(erased))(begin, end, thread);
        }) {}

  void operator()(std::int64_t begin, std::int64_t end, int thread) const {
    call(function, begin, end, thread);
  }

  const void* function;
  void (*call)(const void* function, std::int64_t begin, std::int64_t end, int thread);
};

void split(std::int64_t count, int threads, Work work);
void deal(std::int64_t count, int threads, Work prepare, Work work);
}  // namespace detail

/// Splits [0, count) into at most `threads` near-equal runs, and calls `work(begin, end, thread)`
/// for each, at the same time. The split depends on these two numbers alone. If `work` throws, the
/// exception of the lowest run reaches the caller. Calls may be nested. A run may have to wait for
/// the caller's own to end, but only while the system gives its thread no core.
template <class Work>
void parallelFor(std::int64_t count, int threads, const Work& work) {
  detail::split(count, threads, detail::Work(&work));
}

/// Like parallelFor, but a thread that has ended its run takes pieces of the others' runs, since
/// cores differ in speed. So `work` is called many times, and no result may depend on its bounds
/// or its thread. Each thread first calls `prepare` with its own run, of which nothing is taken
/// before that returns.
template <class Prepare, class Work>
void balancedFor(std::int64_t count, int threads, const Prepare& prepare, const Work& work) {
  detail::deal(count, threads, detail::Work(&prepare), detail::Work(&work));
}

template <class Work>
void balancedFor(std::int64_t count, int threads, const Work& work) {
  balancedFor(count, threads, [](std::int64_t, std::int64_t, int) {}, work);
}

}  // namespace abele::cpu
