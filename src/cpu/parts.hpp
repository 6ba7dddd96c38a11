#pragma once

#include <memory>

#include "cpu/kernel.hpp"
#include "cpu/memory.hpp"
#include "cpu/packings.hpp"
#include "runtime/timings.hpp"

namespace abele::cpu {

/// What binding a Parts step needs of its executor.
struct PartsSite {
  const Memory& memory;
  const PackingsByOperand& packings;
  int threads;
  /// If set, it gets the times of the first lane, under entries like this one.
  runtime::Timings* timings;
  runtime::Timings::Entry entry;
};

/// Binds a kernel for each step of the body, which runs each of its parts.
std::unique_ptr<Kernel> bindParts(const program::Step& step, const PartsSite& site);

/// The same for a whole Repeat, of which `step` is program::partsOfEachTurn.
std::unique_ptr<Kernel> bindTurnsInParts(const program::Step& loop, const program::Step& step,
                                         const PartsSite& site);

}  // namespace abele::cpu
