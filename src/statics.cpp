// Keeps libabele's static objects usable when the process exits or forks while a thread trains.
// The linker's --wrap puts these two functions in the way of the whole library.

#include <cxxabi.h>
#include <pthread.h>

#include <atomic>

namespace {

/// What a thread holds while it initialises a function's static object.
struct Guard {
  abi::__guard* word;
  Guard* next;

  bool isDone() const { return *reinterpret_cast<const char*>(word) != 0; }
};

std::atomic<Guard*> guards = nullptr;

// A forked child would wait for good for a thread of its parent, so it begins such an object again.
const int forkHandler = pthread_atfork(nullptr, nullptr, [] {
  for (const Guard* guard = guards; guard != nullptr; guard = guard->next) {
    if (!guard->isDone()) abi::__cxa_guard_abort(guard->word);
  }
});

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

int __real___cxa_guard_acquire(abi::__guard*);

[[gnu::visibility("hidden")]] int __wrap___cxa_guard_acquire(abi::__guard* word) {
  auto* const guard = new Guard{word, guards};
  while (!guards.compare_exchange_weak(guard->next, guard)) {
  }
  return __real___cxa_guard_acquire(word);
}

/// No static object is destroyed. This drops what is given to std::atexit too, so use on_exit.
[[gnu::visibility("hidden")]] int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }
}
// NOLINTEND(bugprone-reserved-identifier)
