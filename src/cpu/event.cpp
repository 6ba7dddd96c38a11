#include "cpu/event.hpp"

#include <chrono>
#include <thread>

namespace abele::cpu {
namespace {

using namespace std::chrono_literals;

// Most waits within a program are shorter than this, and a system call would lengthen them.
constexpr auto spinning = 20us;
// Until then the thread stays awake, but gives way to any other that wants its core.
constexpr auto yielding = 1ms;

/// Leaves a shared core to its other thread for a moment.
void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

void Event::waitForChange(std::uint32_t seen, bool eager) {
  const auto start = std::chrono::steady_clock::now();
  while (eager) {
    if (changes_ != seen) return;
    const auto waited = std::chrono::steady_clock::now() - start;
    waited < spinning ? relax() : std::this_thread::yield();
    eager = waited < yielding;
  }
  ++sleepers_;
  changes_.wait(seen);
  --sleepers_;
}

}  // namespace abele::cpu
