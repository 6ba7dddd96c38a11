// The Engine options that spread a graph's replicas over the ranks of a job.

#pragma once

#include "compiler/compile.hpp"
#include "poplar/OptionFlags.hpp"

namespace abele {

/// Over how many ranks the options spread that many replicas.
int ranksOption(const poplar::OptionFlags& options, int replicas);

/// Throws invalid_option unless the options, the module and the job agree.
void requireRanks(const poplar::OptionFlags& options, const compiler::CompiledModule& compiled);

}  // namespace abele
