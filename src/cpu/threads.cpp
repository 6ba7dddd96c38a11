#include "cpu/threads.hpp"

#include <omp.h>

#include <algorithm>
#include <exception>

namespace abele::cpu {

int availableThreads() { return omp_get_max_threads(); }

int threadsFor(std::int64_t cycles, int limit) {
  // Several times the cost of waking a team and waiting for it.
  constexpr std::int64_t leastCyclesPerThread = 10'000;
  return static_cast<int>(std::clamp<std::int64_t>(cycles / leastCyclesPerThread, 1, limit));
}

ThreadLimit::ThreadLimit(int threads) : previous_(omp_get_max_threads()) {
  omp_set_num_threads(threads);
}

ThreadLimit::~ThreadLimit() { omp_set_num_threads(previous_); }

void detail::runShares(std::int64_t count, int threads, Share share, const void* work) {
  const int runs = static_cast<int>(std::min<std::int64_t>(count, threads));
  if (runs <= 1) {
    if (count > 0) share(work, 0, count, 0);
    return;
  }
  std::exception_ptr failure;
  int failedRun = runs;
  // A loop, so that the runs stay the same if OpenMP grants fewer threads.
#pragma omp parallel for num_threads(runs) schedule(static, 1)
  for (int run = 0; run < runs; ++run) {
    try {
      share(work, count * run / runs, count * (run + 1) / runs, run);
    } catch (...) {
#pragma omp critical(abele_parallel_failure)
      if (run < failedRun) {
        failedRun = run;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace abele::cpu
