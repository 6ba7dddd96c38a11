#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <map>
#include <mutex>

#include "cpu/event.hpp"
#include "program/module.hpp"

namespace abele::cpu {

/// What the replicas and the parallel bodies of a run share: the places where they wait for each
/// other, and the first failure, which ends them all.
class Rendezvous {
 public:
  /// Where the replicas meet for the steps of one program, or of one body of a Parallel.
  struct Place {
    std::mutex mutex;
    int arrived = 0;
    const program::Step* step = nullptr;
    std::atomic<std::uint64_t> meetings = 0;
  };

  Rendezvous(int replicas, int threads) : replicas_(replicas), threads_(threads) {}

  /// Calls `work` for all replicas at once, but lets no more go on than there are threads.
  /// Throws the first failure.
  void run(const std::function<void(int replica)>& work);

  /// Not for use during a run.
  Place& placeOf(const program::Sequence& steps) { return places_[&steps]; }
  /// Waits for all replicas, and throws if they are not at the same step. Null is the end of them.
  void meet(Place& place, const program::Step* step);

  /// Makes the exception being handled the run's failure, unless it has one.
  void recordFailure();
  /// Throws if the run has failed, so that this part of it ends too.
  void checkpoint() const {
    if (failed_.load(std::memory_order_relaxed)) throw Abandoned();
  }

 private:
  struct Abandoned : std::exception {};

  bool takesTurns() const { return replicas_ > threads_; }
  void beginTurn();
  void endTurn();

  const int replicas_;
  const int threads_;
  std::map<const program::Sequence*, Place> places_;
  std::atomic<int> freeTurns_ = threads_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
  Event changed_;
};

}  // namespace abele::cpu
