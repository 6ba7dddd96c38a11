// Products and convolutions pack their weights before they multiply. These keep the result, where
// it can serve again.

#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "abele/array.hpp"
#include "cpu/event.hpp"
#include "program/module.hpp"

namespace abele::cpu {

class Packing {
 public:
  explicit Packing(std::int64_t bytes) : storage_(DataType::UINT8, {bytes}) {}

  const Array& storage() const { return storage_; }
  /// Whether it holds the operand's present values.
  bool isCurrent() const { return state_ == State::Current; }
  void expire() { state_ = State::Stale; }

  /// Of the threads that find it stale, one calls `pack`, and the others wait for that.
  template <class Pack>
  void refresh(const Pack& pack) {
    State stale = State::Stale;
    if (isCurrent()) return;
    if (state_.compare_exchange_strong(stale, State::Filling)) {
      pack();
      state_ = State::Current;
      filled_.notify();
    } else {
      filled_.waitUntil([&] { return isCurrent(); }, /*eager=*/true);
    }
  }

 private:
  enum class State { Stale, Filling, Current };

  Array storage_;
  std::atomic<State> state_ = State::Stale;
  Event filled_;
};

/// The packed forms of one operand.
class Packings {
 public:
  /// Kernels that describe their form by the same numbers share it.
  Packing& inForm(const Shape& form, std::int64_t bytes);
  void expire();
  std::int64_t bytes() const;

 private:
  std::map<Shape, Packing> forms_;
};

/// Decides which operands of one replica's products and convolutions are worth keeping packed:
/// those that are read often between two writes, as a recurrent layer's weights are.
class PackingsByOperand {
 public:
  /// With `constants`, also all that are never written.
  PackingsByOperand(const program::Module& module, bool constants)
      : module_(module), constants_(constants) {}

  /// Takes in steps that read their operands `times` each. Returns the packings that must expire
  /// before each run of those steps. Steps that it has seen keep their packings.
  std::vector<Packings*> add(const program::Sequence& steps, std::int64_t times = 1);

  /// For the very region that is a step's input. It may be null.
  Packings* of(const program::Region& input) const;
  std::int64_t bytes() const;

 private:
  const program::Module& module_;
  bool constants_;
  std::deque<Packings> all_;
  std::unordered_map<const program::Region*, Packings*> byInput_;
};

}  // namespace abele::cpu
