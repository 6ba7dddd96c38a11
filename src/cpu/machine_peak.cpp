#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>

#include "abele/array.hpp"
#include "abele/profile.hpp"
#include "core/error.hpp"
#include "cpu/peak.hpp"
#include "cpu/threads.hpp"

namespace abele {
namespace {

// Copies are measured at sizes that double, from the first-level cache to main memory.
constexpr std::int64_t smallestCopy = std::int64_t{1} << 16;
constexpr std::int64_t largestCopy = std::int64_t{1} << 27;

/// The time of the fastest of a few runs, which is the one that was least disturbed.
template <class Work>
double fastestOf(int runs, const Work& work) {
  std::chrono::duration<double> fastest = std::chrono::hours(1);
  for (int run = 0; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    fastest =
        std::min<std::chrono::duration<double>>(fastest, std::chrono::steady_clock::now() - start);
  }
  return fastest.count();
}

}  // namespace

MachinePeak::MachinePeak(int threads) : threads_(threads > 0 ? threads : cpu::availableThreads()) {
  require(threads >= 0, "the number of threads must not be negative, but is {}", threads);
  const double operations = 2e8 * threads_;
  operationsPerSecond_ = operations / fastestOf(10, [&] { cpu::runAtPeak(operations, threads_); });

  const Array memory(DataType::UINT8, {largestCopy});
  std::memset(memory.bytes(), 1, largestCopy);
  for (std::int64_t bytes = smallestCopy; bytes <= largestCopy; bytes *= 2) {
    const auto copy = [&](std::int64_t begin, std::int64_t end, int /*thread*/) {
      std::memcpy(memory.bytes() + bytes / 2 + begin, memory.bytes() + begin, end - begin);
    };
    const double seconds = fastestOf(5, [&] { cpu::parallelFor(bytes / 2, threads_, copy); });
    bytesPerSecond_.push_back(static_cast<double>(bytes) / seconds);
  }
}

double MachinePeak::bytesPerSecond(double bytes) const {
  const double nearest = std::clamp<double>(bytes, smallestCopy, largestCopy);
  return bytesPerSecond_[std::lround(std::log2(nearest / smallestCopy))];
}

}  // namespace abele
