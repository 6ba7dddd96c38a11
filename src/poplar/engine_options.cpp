#include "poplar/engine_options.hpp"

#include <string>

#include "abele/ranks.hpp"
#include "core/files.hpp"
#include "poplar/number_option.hpp"

namespace abele {
namespace {

using poplar::invalid_option;

constexpr const char* countOption = "target.numberRuntimeReplica";
constexpr const char* firstOption = "target.firstRuntimeReplica";

bool wantsReport(const poplar::OptionFlags& options, const std::string& part) {
  return booleanOption(options, "autoReport." + part,
                       booleanOption(options, "autoReport.all", false));
}

}  // namespace

void requireEngineOptions(const poplar::OptionFlags& options) {
  requireKnownOptions(options,
                      {"abele.threads", "abele.optimise", "abele.packConstants",
                       "abele.flushSubnormals", "autoReport.", "debug.", "exchange.", "opt.",
                       "prng.", "profiler.", "remoteBuffer.", "streamCallbacks.", "target."},
                      "Engine");
}

int threadsOption(const poplar::OptionFlags& options) {
  return numberOption<int>(options, "abele.threads", "a count, or 0 for all").value_or(0);
}

runtime::ExecutorOptions executorOptionsOf(const poplar::OptionFlags& options) {
  return {.threads = threadsOption(options),
          .timed = wantsReport(options, "outputExecutionProfile") ||
                   booleanOption(options, "debug.instrument", false),
          .packsConstants = booleanOption(options, "abele.packConstants", false),
          .flushesSubnormals = booleanOption(options, "abele.flushSubnormals", false)};
}

std::optional<std::filesystem::path> prepareReportFolder(const poplar::OptionFlags& options) {
  if (!wantsReport(options, "outputExecutionProfile") &&
      !wantsReport(options, "outputGraphProfile"))
    return std::nullopt;
  const auto found = options.find("autoReport.directory");
  const std::string folder = found != options.end() ? found->second : ".";
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  require<invalid_option>(!error, "option 'autoReport.directory': cannot make the folder '{}': {}",
                          folder, error.message());
  requireWritable(folder + "/profile.txt");
  return std::filesystem::absolute(folder);
}

int ranksOption(const poplar::OptionFlags& options, int replicas) {
  const auto count = options.find(countOption);
  if (count == options.end()) return 1;
  for (int each = 1; each <= replicas; ++each) {
    if (replicas % each == 0 && count->second == std::to_string(each)) return replicas / each;
  }
  fail<invalid_option>("option '{}' must divide the graph's {} replicas, but is '{}'", countOption,
                       replicas, count->second);
}

void requireRanks(const poplar::OptionFlags& options, const compiler::CompiledModule& compiled) {
  const int each = compiled.module.replicas;
  require<invalid_option>(ranksOption(options, each * compiled.ranks) == compiled.ranks,
                          "Engine: give option '{}' to compileGraph too", countOption);
  if (compiled.ranks > 1) {
    require<invalid_option>(
        compiled.ranks == rankCount(),
        "Engine: {} replicas with {} in each process need {} ranks, but there are {}; a launcher "
        "such as mpirun starts them",
        each * compiled.ranks, each, compiled.ranks, rankCount());
  }
  const auto first = options.find(firstOption);
  if (first == options.end()) return;
  const int own = compiled.ranks > 1 ? rank() * each : 0;
  require<invalid_option>(first->second == std::to_string(own),
                          "option '{}' is '{}', but this process's replicas start at {}",
                          firstOption, first->second, own);
}

}  // namespace abele
