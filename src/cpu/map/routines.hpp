// The routines that a Map is made of. Each does one operation to a block of values.
//
// Values are computed in one of three forms: float (for FLOAT, for the 16-bit floats, and for BOOL
// as 0 or 1), double, and 64-bit integer (for every integer type, extended by its sign or by
// zeros).

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "program/operations.hpp"

namespace abele::cpu::maps {

/// A Routine may round its count up to a multiple of this, which is a whole number of vectors on
/// every CPU. So it needs no second loop for the tail, which could give other results.
constexpr std::int64_t granule = 16;

/// The most points that a link takes at once, on any CPU. A repeating source is at least as long.
constexpr std::int64_t stripe = 128;

/// How many points ahead an operand is fetched. A Map reads its operands by turns, a block at a
/// time, and the CPU's own prefetcher does not keep up with that.
constexpr std::int64_t lookahead = 1024;

/// The type that values of `type` are computed in.
inline DataType computedAs(DataType type) {
  if (isInteger(type)) return isSigned(type) || sizeOf(type) < 8 ? DataType::INT64 : type;
  return type == DataType::DOUBLE ? type : DataType::FLOAT;
}

/// A block of values. Value i is at index `i & mask`, so one that repeats takes little cache.
struct Source {
  std::byte* data = nullptr;
  std::int64_t mask = -1;

  template <class T>
  const T* at(std::int64_t i) const {
    return reinterpret_cast<const T*>(data) + (i & mask);
  }
};

/// One operation on vectors of floats that are held in registers: on eight, and on a few.
struct LinkCode {
  void (*wide)() = nullptr;
  void (*narrow)() = nullptr;
};

/// A part of a chain. Its other operands, or the place where it stores, are sources by number.
struct Link {
  LinkCode code;
  std::array<std::int32_t, 2> values{};
};

/// A loop, a link, or both.
struct Routine {
  /// A Load takes nothing from the registers, and a Store leaves nothing in them.
  enum class Role { Compute, Load, Store };

  /// `out` may coincide with a source whose values have the same size.
  void (*run)(std::byte* out, const Source* in, std::int64_t count) = nullptr;
  /// A rough cost for each granule, which decides how many threads are worth waking.
  int cycles = 0;
  /// By the operand that is in the registers.
  std::array<LinkCode, 3> links{};
  Role role = Role::Compute;

  explicit operator bool() const { return run != nullptr || links[0].wide != nullptr; }
};

/// The loops of one reducer on one computed type. They touch exactly the values that they are
/// given.
struct Reducing {
  /// total[i] = reduce(total[i], values[i]).
  void (*accumulate)(std::byte* total, const std::byte* values, std::int64_t count) = nullptr;
  /// Reduces dense values along the middle axis.
  void (*fold)(std::byte* out, const std::byte* values, program::Map::Extent extent) = nullptr;
};

/// A rectangle of elements in memory. Strides count elements.
struct Patch {
  std::byte* data;
  std::int64_t rowStride;
  std::int64_t columnStride;
};

using PatchCopy = void (*)(Patch to, Patch from, std::int64_t rows, std::int64_t columns);

/// `type` is that of the last operand. A 16-bit float's result is still to be rounded.
Routine operation(program::Opcode opcode, DataType type);
/// Empty if the computed values stay as they are.
Routine cast(DataType from, DataType to);
/// From elements in memory to computed values, and back. They have loops, and are empty if the
/// two are the same.
Routine widening(DataType type);
Routine narrowing(DataType type);
Reducing reducing(program::Reducer reducer, DataType type);
PatchCopy patchCopy(std::size_t elementBytes);
/// Copies a source.
Routine copying(std::size_t valueBytes);
/// Fills a stripe with a source's first value.
Routine spreading(std::size_t valueBytes);

/// What runs on vector instructions, for the best instruction set of this CPU. The functions above
/// use plain loops wherever these give nothing.
struct VectorRoutines {
  Routine (*operation)(program::Opcode opcode, DataType type);
  /// These take FLOAT16, BFLOAT16 or BOOL. Rounding takes a float to the nearest such value.
  Routine (*rounding)(DataType type);
  Routine (*widening)(DataType type);
  Routine (*narrowing)(DataType type);
  Routine copying;
  Reducing (*reducing)(program::Reducer reducer);

  /// A chain starts with a load, and its last link is `end`, with the number of the others.
  /// `prefetch` asks for a source's later floats, and leaves the registers as they are.
  LinkCode load, store, prefetch, end;
  void (*runChain)(const Link* chain, const Source* sources, std::int64_t count);
};

const VectorRoutines& vectorRoutines();

}  // namespace abele::cpu::maps
