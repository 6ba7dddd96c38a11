// Sessions and Trainers work without the GIL, and serve one thread at a time.

#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "binding.hpp"
#include "core/error.hpp"

namespace abele::python {

/// Holds the GIL while C++ calls back into Python, on any thread.
class Callback {
 public:
  Callback() { ++depth; }
  ~Callback() { --depth; }

  static bool isRunning() { return depth > 0; }

 private:
  static inline thread_local int depth = 0;
  py::gil_scoped_acquire gil_;
};

/// Runs Python's signal handlers, and throws what they raise, such as KeyboardInterrupt.
inline void handleSignals() {
  const Callback callback;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

/// How often work without the GIL looks for a signal. Taking the GIL from a busy thread costs 5 ms.
inline constexpr std::chrono::milliseconds signalPeriod{100};

/// Handles signals if it has not done so for a period. Any thread may call it.
class SignalWatch {
 public:
  void check() {
    if (Clock::now() < next_.load()) return;
    handleSignals();
    postpone();
  }

  void postpone() { next_ = Clock::now() + signalPeriod; }

 private:
  using Clock = std::chrono::steady_clock;

  std::atomic<Clock::time_point> next_;
};

/// A mutex that is taken without the GIL. Ctrl-C ends the wait. A callback never waits, since the
/// call that holds the mutex may be waiting for that very callback.
class Turns {
 public:
  explicit Turns(const char* owner) : owner_(owner) {}

  void lock() {
    const pid_t process = ::getpid();
    const pid_t holder = holder_;
    require(holder == nobody || holder == process,
            "{} was running when this process was forked; make a new one here, or fork between "
            "calls",
            owner_);
    std::unique_lock lock(mutex_);
    while (holder_ != nobody) {
      require(!Callback::isRunning(), "a callback cannot use {} that is running", owner_);
      if (freed_.wait_for(lock, signalPeriod, [&] { return holder_ == nobody; })) break;
      lock.unlock();
      handleSignals();
      lock.lock();
    }
    holder_ = process;
  }

  void unlock() {
    const std::scoped_lock lock(mutex_);
    holder_ = nobody;
    freed_.notify_one();
  }

 private:
  static constexpr pid_t nobody = 0;

  const char* owner_;
  std::mutex mutex_;
  std::condition_variable freed_;
  /// The process in which a thread has the turn.
  std::atomic<pid_t> holder_ = nobody;
};

/// Gives up the GIL and waits for a turn, and undoes both at the end of the scope.
class Turn {
 public:
  explicit Turn(Turns& turns) : lock_(turns) {}

 private:
  py::gil_scoped_release released_;
  std::scoped_lock<Turns> lock_;
};

}  // namespace abele::python
