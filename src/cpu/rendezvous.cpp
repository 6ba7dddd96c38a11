#include "cpu/rendezvous.hpp"

#include <utility>

#include "core/error.hpp"
#include "cpu/threads.hpp"

namespace abele::cpu {
namespace {

std::string describe(const program::Step* step) {
  return step != nullptr ? fmt::format("'{}'", step->name) : "its end";
}

}  // namespace

void Rendezvous::run(const std::function<void(int)>& work) {
  parallelFor(replicas_, replicas_, [&](std::int64_t, std::int64_t, int replica) {
    beginTurn();
    try {
      work(replica);
    } catch (...) {
      recordFailure();
    }
    endTurn();
  });
  if (!failed_) return;
  failed_ = false;
  for (auto& [steps, place] : places_) place.arrived = 0;
  std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Rendezvous::meet(Place& place, const program::Step* step) {
  std::unique_lock lock(place.mutex);
  if (place.arrived == 0) place.step = step;
  if (place.step != step) {
    fail(
        "replicas must run the same collectives in the same order, but one is at {} and another "
        "at {}",
        describe(place.step), describe(step));
  }
  if (++place.arrived == replicas_) {
    place.arrived = 0;
    ++place.meetings;
    changed_.notify();
    return;
  }
  const std::uint64_t meeting = place.meetings;
  lock.unlock();
  endTurn();
  changed_.waitUntil([&] { return place.meetings != meeting || failed_; }, !takesTurns());
  beginTurn();
  checkpoint();
}

void Rendezvous::recordFailure() {
  if (failed_.exchange(true)) return;
  failure_ = std::current_exception();
  changed_.notify();
}

void Rendezvous::beginTurn() {
  const auto tryToBegin = [&] {
    int free = freeTurns_;
    while (free > 0 && !freeTurns_.compare_exchange_weak(free, free - 1)) {
    }
    return free > 0;
  };
  if (takesTurns()) changed_.waitUntil(tryToBegin, /*eager=*/false);
}

void Rendezvous::endTurn() {
  if (!takesTurns()) return;
  ++freeTurns_;
  changed_.notify();
}

}  // namespace abele::cpu
