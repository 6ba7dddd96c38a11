#include "train/run/held_signals.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <mutex>
#include <utility>

#include "core/forks.hpp"

namespace abele::train {
namespace {

struct Held {
  int signal;
  /// Otherwise a program that handles it has some other use for it, and it is left alone.
  bool meansEnd = false;
  struct sigaction before = {};
  /// The process that it has come to, or 0.
  std::atomic<pid_t> notedIn = 0;
  std::atomic<std::chrono::steady_clock::time_point> notedAt = {};
};

// These change only under holdOffForks.
int holders = 0;
// Schedulers and resource limits end a job with the later ones. SIGQUIT still ends it at once.
std::array<Held, 8> held = {{{SIGINT, true},
                             {SIGTERM, true},
                             {SIGHUP, true},
                             {SIGPIPE},
                             {SIGUSR1},
                             {SIGUSR2},
                             {SIGALRM},
                             {SIGXCPU}}};

std::atomic<int> impatient = 0;

void note(int signal) {
  Held& its = *std::ranges::find(held, signal, &Held::signal);
  const auto now = std::chrono::steady_clock::now();
  if (its.notedIn.exchange(::getpid()) == 0) {
    its.notedAt = now;
  } else if (impatient > 0 && now - its.notedAt.load() >= std::chrono::seconds(1)) {
    its.notedIn = 0;
    ::sigaction(signal, &its.before, nullptr);
    std::raise(signal);
  }
}

bool isAnyNoted() {
  return std::ranges::any_of(held, [](const Held& each) { return each.notedIn != 0; });
}

void installHandlers() {
  struct sigaction noting = {};
  noting.sa_handler = note;
  noting.sa_flags = SA_RESTART;
  for (Held& each : held) {
    ::sigaction(each.signal, nullptr, &each.before);
    const auto handler = each.before.sa_handler;
    if (handler == SIG_DFL || (each.meansEnd && handler != SIG_IGN))
      ::sigaction(each.signal, &noting, nullptr);
  }
}

/// Puts the handlers back, gives up the lock, and raises what has come to this process.
void passOn(std::unique_lock<std::mutex> lock) {
  sigset_t due;
  ::sigemptyset(&due);
  for (Held& each : held) {
    struct sigaction now = {};
    ::sigaction(each.signal, nullptr, &now);
    // The program may have set another since.
    if (now.sa_handler == note) ::sigaction(each.signal, &each.before, nullptr);
    if (each.notedIn.exchange(0) == ::getpid()) ::sigaddset(&due, each.signal);
  }
  lock = {};
  for (const Held& each : held) {
    if (::sigismember(&due, each.signal) == 1) std::raise(each.signal);
  }
}

const int releasingInChildren = ::pthread_atfork(nullptr, nullptr, [] {
  if (std::exchange(holders, 0) > 0) passOn({});
});

}  // namespace

bool HeldSignals::waiting() {
  if (holder_ == 0) hold();
  return holder_ != 0 && isAnyNoted();
}

void HeldSignals::letPass() {
  release();
  hold();
}

void HeldSignals::hold() {
  const auto alone = holdOffForks();
  if (isAnyNoted()) return;  // It has passed this one, and waits for another.
  holder_ = ::getpid();
  if (holders++ == 0) installHandlers();
}

void HeldSignals::release() {
  if (std::exchange(holder_, 0) != ::getpid()) return;
  auto lock = holdOffForks();
  if (--holders == 0) passOn(std::move(lock));
}

ImpatientSignals::ImpatientSignals() { ++impatient; }
ImpatientSignals::~ImpatientSignals() { --impatient; }

}  // namespace abele::train
