// Joins neighbouring instructions into chains, in which a value goes from one to the next in
// registers. A loop for each would spend most of its time on storing values and loading them again.

#include <algorithm>
#include <span>
#include <utility>

#include "cpu/map/code.hpp"

namespace abele::cpu::maps {
namespace {

using Role = Routine::Role;

class Linker {
 public:
  explicit Linker(const Code& code) : uses_(code.values.size()) {
    for (const Stage* stage : {&code.uniform, &code.periodic, &code.varying}) {
      for (const Instruction& instruction : stage->instructions) {
        for (const ValueId operand : instruction.operands()) ++uses_[operand];
      }
    }
    for (const ValueId result : code.results) ++uses_[result];
    for (const Value& value : code.values) unfetched_.push_back(value.streams);
  }

  std::vector<Instruction> link(const std::vector<Instruction>& instructions) {
    std::vector<Instruction> linked;
    const auto endChain = [&] {
      if (chain_.empty()) return;
      release();
      chain_.push_back({routines_.end, {static_cast<std::int32_t>(chain_.size())}});
      linked.push_back(
          {.routine = {.cycles = std::exchange(cycles_, 0)}, .chain = std::exchange(chain_, {})});
    };
    for (const Instruction& instruction : instructions) {
      if (instruction.routine.links[0].wide != nullptr) {
        append(instruction);
      } else {
        endChain();
        linked.push_back(instruction);
      }
    }
    endChain();
    return linked;
  }

 private:
  static constexpr ValueId nothing = -1;

  void prefetch(ValueId value) {
    if (unfetched_[value]) chain_.push_back({routines_.prefetch, {value}});
    unfetched_[value] = false;
  }

  /// Gives up the value in the registers. It is stored if anything has yet to use it.
  void release() {
    if (held_ != nothing && unstored_ && uses_[held_] > 0) {
      prefetch(held_);
      chain_.push_back({routines_.store, {held_}});
      ++cycles_;
    }
    held_ = nothing;
  }

  void append(const Instruction& instruction) {
    const Routine& routine = instruction.routine;
    cycles_ += routine.cycles;
    std::vector<ValueId> others(instruction.operands().begin(), instruction.operands().end());
    for (const ValueId operand : others) prefetch(operand);
    std::size_t position = 0;
    if (routine.role != Role::Load) {
      if (std::ranges::count(others, held_) == 0) {
        release();
        chain_.push_back({routines_.load, {others[0]}});
        held_ = others[0];
        unstored_ = false;
      }
      position = std::ranges::find(others, held_) - others.begin();
      others.erase(others.begin() + static_cast<std::ptrdiff_t>(position));
      --uses_[held_];
    }
    release();
    if (routine.role == Role::Store) others = {instruction.out};
    std::ranges::copy(others, chain_.emplace_back(Link{routine.links[position]}).values.begin());
    if (routine.role == Role::Store) return;
    held_ = instruction.out;
    unstored_ = true;
  }

  const VectorRoutines& routines_ = vectorRoutines();
  /// By value. A use that finds it in the registers is taken off.
  std::vector<int> uses_;
  std::vector<bool> unfetched_;
  std::vector<Link> chain_;
  int cycles_ = 0;
  ValueId held_ = nothing;
  bool unstored_ = false;
};

}  // namespace

void linkChains(Code& code) {
  Linker linker(code);
  for (Stage* stage : {&code.uniform, &code.periodic, &code.varying}) {
    stage->instructions = linker.link(stage->instructions);
  }
  code.runChain = vectorRoutines().runChain;
}

}  // namespace abele::cpu::maps
