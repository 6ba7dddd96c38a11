#pragma once

#include <map>

#include "compiler/compile.hpp"
#include "cpu/kernel.hpp"

namespace abele::cpu {

/// The region, in a variable that starts at this address.
Operand operandAt(std::byte* variable, const program::Region& region);

/// Where one replica keeps a compiled module's variables. They start with their initial values.
class Memory {
 public:
  /// Replicas are numbered through all ranks.
  Memory(const compiler::CompiledModule& compiled, int replica);

  Operand operandOf(const program::Region& region) const;
  /// For a local of a Parts step: how many elements further on it lies in each next lane.
  std::int64_t laneStride(const program::Region& region) const;

  /// Gives Ordinary variables their initial values again.
  void reset() const { initialise(/*alreadyZero=*/false); }
  /// Brings this replica's copies of External variables up to date.
  void copyExternals() const;
  /// Operands that were taken before keep their old addresses.
  void placeTemporaries(std::byte* start) { temporaries_ = start; }

 private:
  void initialise(bool alreadyZero) const;
  std::byte* addressOf(program::VariableId id) const;

  const compiler::CompiledModule& compiled_;
  int replica_;
  Array persistent_;
  std::byte* temporaries_ = nullptr;
  std::map<program::VariableId, Array> externalCopies_;
};

}  // namespace abele::cpu
