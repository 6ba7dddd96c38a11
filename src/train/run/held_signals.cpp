#include "train/run/held_signals.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

namespace abele::train {
namespace {

struct Held {
  int signal;
  struct sigaction before = {};
};

std::atomic<int> noted = 0;

std::mutex guard;
int holders = 0;
std::array<Held, 2> held = {{{SIGINT}, {SIGTERM}}};

}  // namespace

bool HeldSignals::waiting() {
  hold();
  return holds_ && noted != 0;
}

void HeldSignals::letPass() {
  release();
  hold();
}

void HeldSignals::hold() {
  if (holds_) return;
  const std::lock_guard lock(guard);
  if (noted != 0) return;  // It has passed this one, and waits for another.
  holds_ = true;
  if (holders++ > 0) return;
  struct sigaction note = {};
  note.sa_handler = [](int signal) { noted = signal; };
  note.sa_flags = SA_RESTART;
  for (auto& [signal, before] : held) {
    ::sigaction(signal, nullptr, &before);
    if (before.sa_handler != SIG_IGN) ::sigaction(signal, &note, nullptr);
  }
}

void HeldSignals::release() {
  if (!holds_) return;
  holds_ = false;
  std::unique_lock lock(guard);
  if (--holders > 0) return;
  for (const auto& [signal, before] : held) ::sigaction(signal, &before, nullptr);
  const int signal = noted.exchange(0);
  lock.unlock();
  if (signal != 0) std::raise(signal);
}

}  // namespace abele::train
