// A Map's expression as instructions for a small register machine, whose registers hold a block of
// points each and stay in the first-level cache.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "cpu/map/routines.hpp"
#include "cpu/map/walk.hpp"

namespace abele::cpu::maps {

/// A position in Code::values. Each value is assigned once, and several may share a register.
using ValueId = std::int32_t;

struct Value {
  /// Its register, in bytes from the start of a thread's frame, or of Code::constants.
  std::int64_t home = 0;
  /// As in Source.
  std::int64_t mask = -1;
  bool constant = false;
  /// Its register is a long run of floats in an operand, which is worth fetching ahead.
  bool streams = false;
};

/// One routine, or a chain of links.
struct Instruction {
  Routine routine;
  ValueId out = 0;
  std::array<ValueId, 3> in{};
  int arity = 0;
  std::vector<Link> chain;

  std::span<const ValueId> operands() const { return std::span(in).first(arity); }
};

/// A load or a store.
struct Access {
  Walk walk;
  ValueId value = 0;
  /// Whether the operand's own memory may serve as the value's register.
  bool inPlace = false;
};

/// Work that is done equally often: all the loads, and then the instructions.
struct Stage {
  std::vector<Access> loads;
  std::vector<Instruction> instructions;
};

struct Code {
  /// What is the same at every point is computed for one, once on each thread.
  Stage uniform;
  /// What is the same in every block is computed for `periodicPoints`, once on each thread.
  Stage periodic;
  std::int64_t periodicPoints = 0;
  Stage varying;
  std::vector<Access> stores;
  /// By result: what a reduced one reduces.
  std::vector<ValueId> results;

  std::vector<Value> values;
  std::vector<std::byte> constants;
  /// A thread's frame is a Source for each value, and then the registers.
  std::int64_t frameBytes = 0;
  decltype(VectorRoutines::runChain) runChain = nullptr;

  /// Readies a thread's frame.
  void prepare(std::byte* frame, Shifts shifts) const;
  /// Computes points [first, first + count), and writes the outputs that are not reduced.
  void run(std::byte* frame, Shifts shifts, std::int64_t first, std::int64_t count) const;
  /// The last block's computed values of a reduced result.
  const std::byte* valuesOf(std::byte* frame, std::size_t result) const;
  /// The rough cost of this many points.
  std::int64_t cycles(std::int64_t points) const;

 private:
  void execute(const Stage& stage, const Source* sources, std::int64_t count) const;
  void runOnce(const Stage& stage, const Source* sources, Shifts shifts, std::int64_t count) const;
};

/// How the points are cut into blocks.
struct Blocking {
  std::int64_t longest = 0;
  /// Every block starts at a multiple of this.
  std::int64_t alignment = 0;
};

Code assemble(const program::Map& map, const Binding& binding, Blocking blocking);
/// The last part of that.
void linkChains(Code& code);

}  // namespace abele::cpu::maps
