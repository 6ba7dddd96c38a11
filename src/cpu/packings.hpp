// Products and convolutions pack their weights before they multiply. These keep the result, where
// it can serve again.

#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "abele/array.hpp"
#include "cpu/event.hpp"
#include "cpu/kernel.hpp"
#include "cpu/memory.hpp"
#include "program/module.hpp"
#include "runtime/arena.hpp"

namespace abele::cpu {

class Packing {
 public:
  explicit Packing(std::int64_t bytes) : bytes_(bytes) {}

  std::int64_t bytes() const { return bytes_; }
  std::byte* storage() const { return storage_; }
  /// Whether it holds the operand's present values.
  bool isCurrent() const { return state_ == State::Current; }
  /// It is stale until it is packed there.
  void moveTo(std::byte* storage) {
    storage_ = storage;
    state_ = State::Stale;
  }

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

  std::int64_t bytes_;
  std::byte* storage_ = nullptr;
  std::atomic<State> state_ = State::Stale;
  Event filled_;
};

/// The packed forms of one operand.
class Packings {
 public:
  /// Lasting ones have memory of their own. The others borrow scratch, by moveTo.
  explicit Packings(bool isLasting) : isLasting_(isLasting) {}

  /// Kernels that describe their form by the same numbers share it.
  Packing& inForm(const Shape& form, std::int64_t bytes);
  void moveTo(std::byte* storage);
  std::int64_t bytes() const;
  /// Of the forms that are packed already.
  std::int64_t currentBytes() const;
  /// The memory of each form, if they are lasting.
  const std::vector<Array>& storage() const { return storage_; }

 private:
  bool isLasting_;
  std::map<Shape, Packing> forms_;
  std::vector<Array> storage_;
};

/// Decides which operands of products and convolutions are worth keeping packed, and for how long.
/// Those that are read often between two writes are kept in scratch memory, while the steps that
/// read them run. Constants may be kept for good.
class PackingsByOperand {
 public:
  /// Binds some steps. It finds their packings by `of`.
  using Bind = std::function<std::unique_ptr<Kernel>()>;

  /// With an arena, it keeps all constants packed, and shares them with the arena's executors.
  PackingsByOperand(const program::Module& module, runtime::Arena* arena)
      : module_(module), arena_(arena) {}

  /// For steps that read their operands `times` each.
  std::unique_ptr<Kernel> keepDuring(const program::Sequence& steps, std::int64_t times,
                                     const Memory& memory, const Bind& bind);
  /// For a Repeat or a While: what it never writes is packed once for all its turns.
  std::unique_ptr<Kernel> keepDuringLoop(const program::Step& loop, const Memory& memory,
                                         const Bind& bind);

  /// For the very region that is an input of a step being bound. It may be null.
  Packings* of(const program::Region& input) const;
  /// Before the same steps are bound again. The lasting packings stay.
  void forgetSteps() { byInput_.clear(); }
  const std::set<std::shared_ptr<Packings>>& lasting() const { return lasting_; }

 private:
  /// Inputs of steps that are equal regions, with no write in between.
  using Reads = std::vector<const program::Region*>;

  bool lasts(const program::Region& input) const;
  Packings* lastingFor(const Operand& constant);
  std::unique_ptr<Kernel> keep(const std::vector<Reads>& operands, const Memory& memory,
                               const Bind& bind);

  const program::Module& module_;
  runtime::Arena* arena_;
  std::set<std::shared_ptr<Packings>> lasting_;
  std::unordered_map<const program::Region*, Packings*> byInput_;
};

}  // namespace abele::cpu
