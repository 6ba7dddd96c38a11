// What an Engine tells of its memory and its time.

#pragma once

#include <iosfwd>

#include "abele/profile.hpp"
#include "runtime/backend.hpp"

namespace abele {

/// With `byVariable`, it lists the variables too, the largest first.
void printMemory(std::ostream& stream, const compiler::CompiledModule& compiled, bool byVariable);

/// The time by kind of step, and by step, the slowest first. Replicas are added up.
void printTimes(std::ostream& stream, const runtime::Timings& timings);

/// The steps of a timed executor, with their totals divided by `runs`.
std::vector<Profile::Step> profileSteps(const runtime::Executor& executor, std::int64_t runs);

/// In Chrome's trace event format. A replica is a process, and each body of a Parallel a thread.
void writeTrace(std::ostream& stream, const runtime::Timings& timings);

}  // namespace abele
