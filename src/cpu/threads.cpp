// The threads are our own, since OpenMP's end each region at a barrier that all must reach. When
// another process has a core, every region then costs a time slice. Here a helper is only offered
// its run, and the caller takes back any that has not begun. Nested teams keep their threads, too.

#include "cpu/threads.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <deque>
#include <exception>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "cpu/event.hpp"
#include "cpu/subnormals.hpp"
#include "runtime/ranks/cores.hpp"

namespace abele::cpu {
namespace {

struct Job {
  const detail::Work* work;
  std::int64_t count;
  int runs;
  /// Whether there is a core for each run.
  bool eager;
  bool flushesSubnormals;

  std::exception_ptr perform(int run) const noexcept {
    try {
      (*work)(count* run / runs, count * (run + 1) / runs, run);
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }
};

/// Where a caller and one helper meet. It has its cache line to itself.
class alignas(64) Mailbox {
 public:
  void offer(const Job& job) {
    job_ = job;
    set(State::Offered);
  }

  /// Does the run here, unless the helper has begun it.
  void takeBack(int run) {
    if (claim(State::Idle)) failure_ = job_.perform(run);
  }

  std::exception_ptr collect() {
    changed_.waitUntil([&] { return state_ == State::Idle; }, job_.eager);
    return std::exchange(failure_, nullptr);
  }

  void close() { set(State::Closed); }

  /// The helper's whole life.
  void serve(int run) {
    for (bool eager = true; state_ != State::Closed;) {
      changed_.waitUntil([&] { return state_ != State::Idle; }, eager);
      if (!claim(State::Taken)) continue;
      eager = job_.eager;
      const SubnormalMode asTheCallers(job_.flushesSubnormals);
      failure_ = job_.perform(run);
      set(State::Idle);
    }
  }

 private:
  enum class State { Idle, Offered, Taken, Closed };

  void set(State state) {
    state_ = state;
    changed_.notify();
  }

  bool claim(State next) {
    State offered = State::Offered;
    return state_.compare_exchange_strong(offered, next);
  }

  std::atomic<State> state_ = State::Idle;
  Event changed_;
  Job job_{};
  std::exception_ptr failure_;
};

/// What is left of one thread's run, for any thread to take.
class alignas(64) Pile {
 public:
  void fill(std::int64_t begin, std::int64_t end) {
    constexpr std::int64_t mostHands = 32;
    end_ = end;
    leastHand_ = std::max<std::int64_t>((end - begin) / mostHands, 1);
    next_ = begin;
  }

  /// Hands shrink: the first cost few calls, and the last leave little to wait for.
  void workOff(const detail::Work& work, int thread) {
    for (std::int64_t begin = next_; begin != empty;) {
      const std::int64_t end = std::min(begin + std::max((end_ - begin) / 4, leastHand_), end_);
      if (!next_.compare_exchange_weak(begin, end == end_ ? empty : end)) continue;
      work(begin, end, thread);
      begin = next_;
    }
  }

  void clear() { next_ = empty; }

 private:
  static constexpr std::int64_t empty = -1;

  std::atomic<std::int64_t> next_ = empty;
  std::int64_t end_ = 0;
  std::int64_t leastHand_ = 1;
};

/// The helpers of one thread. Run i always goes to the same one, whose caches hold its data.
class Team {
 public:
  Team() = default;
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() {
    for (const auto& mailbox : mailboxes_) mailbox->close();
  }

  void hire(int helpers) {
    while (std::ssize(mailboxes_) < helpers) {
      auto mailbox = std::make_shared<Mailbox>();
      std::thread(&Mailbox::serve, mailbox, static_cast<int>(mailboxes_.size()) + 1).detach();
      mailboxes_.push_back(std::move(mailbox));
    }
    while (std::ssize(piles_) <= helpers) piles_.emplace_back();
  }

  Pile& pile(int run) { return piles_[run]; }

  /// Returns the failure of the lowest run.
  std::exception_ptr perform(const Job& job) {
    for (int run = 1; run < job.runs; ++run) mailboxes_[run - 1]->offer(job);
    std::exception_ptr first = job.perform(0);
    for (int run = 1; run < job.runs; ++run) mailboxes_[run - 1]->takeBack(run);
    for (int run = 1; run < job.runs; ++run) {
      const std::exception_ptr failure = mailboxes_[run - 1]->collect();
      if (!first) first = failure;
    }
    if (first) std::ranges::for_each(piles_, &Pile::clear);
    return first;
  }

 private:
  std::vector<std::shared_ptr<Mailbox>> mailboxes_;
  std::deque<Pile> piles_;
};

/// A thread needs another team for each parallelFor that it is inside.
thread_local std::deque<Team> teams;
thread_local std::size_t depth = 0;

// A forked process has none of its parent's threads.
const int forkHandler = pthread_atfork(nullptr, nullptr, [] { teams.clear(); });

Team& teamOf(int threads) {
  Team& team = depth < teams.size() ? teams[depth] : teams.emplace_back();
  team.hire(threads - 1);
  return team;
}

}  // namespace

int availableThreads() {
  // Launchers and batch systems set this to give a process its share of a machine.
  const char* given = std::getenv("OMP_NUM_THREADS");
  const int count = given != nullptr ? static_cast<int>(std::strtol(given, nullptr, 10)) : 0;
  return count > 0 ? count : ranks::ownCores();
}

int threadsFor(std::int64_t cycles, int limit) {
  // Several times the cost of waking a team and waiting for it.
  constexpr std::int64_t leastCyclesPerThread = 10'000;
  return static_cast<int>(std::clamp<std::int64_t>(cycles / leastCyclesPerThread, 1, limit));
}

void detail::split(std::int64_t count, int threads, Work work) {
  const int runs = static_cast<int>(std::min<std::int64_t>(count, threads));
  if (runs <= 1) {
    if (count > 0) work(0, count, 0);
    return;
  }
  static const int cores = ranks::usableCores();
  Team& team = teamOf(runs);
  ++depth;
  const std::exception_ptr failure =
      team.perform({&work, count, runs, runs <= cores, SubnormalMode::flushes()});
  --depth;
  if (failure) std::rethrow_exception(failure);
}

void detail::deal(std::int64_t count, int threads, Work prepare, Work work) {
  if (threads <= 1 || count <= threads) {
    return parallelFor(count, threads, [&](std::int64_t begin, std::int64_t end, int thread) {
      prepare(begin, end, thread);
      work(begin, end, thread);
    });
  }
  Team& team = teamOf(threads);
  parallelFor(count, threads, [&](std::int64_t begin, std::int64_t end, int thread) {
    prepare(begin, end, thread);
    team.pile(thread).fill(begin, end);
    // Its own, and then those 1, 2, 4... further on. Looking at all would cost many cache misses.
    for (int distance = 0; distance < threads; distance = std::max(2 * distance, 1)) {
      team.pile((thread + distance) % threads).workOff(work, thread);
    }
  });
}

}  // namespace abele::cpu
