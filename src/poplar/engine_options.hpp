// What the options of compileGraph and of an Engine ask for. LoadSettings has those that are steps.

#pragma once

#include <filesystem>
#include <optional>

#include "compiler/compile.hpp"
#include "poplar/OptionFlags.hpp"
#include "runtime/backend.hpp"

namespace abele {

/// Throws invalid_option for a key that no Engine takes.
void requireEngineOptions(const poplar::OptionFlags& options);

/// 0 stands for all cores.
int threadsOption(const poplar::OptionFlags& options);
runtime::ExecutorOptions executorOptionsOf(const poplar::OptionFlags& options);

/// The folder for the reports, if any are wanted. It is made now, so that a bad one is an error
/// before the runs and not a loss after them.
std::optional<std::filesystem::path> prepareReportFolder(const poplar::OptionFlags& options);

/// Over how many ranks the options spread that many replicas.
int ranksOption(const poplar::OptionFlags& options, int replicas);
/// Throws invalid_option unless the options, the module and the job agree.
void requireRanks(const poplar::OptionFlags& options, const compiler::CompiledModule& compiled);

}  // namespace abele
