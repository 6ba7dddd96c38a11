#include "poplar/rank_options.hpp"

#include <string>

#include "abele/ranks.hpp"
#include "core/error.hpp"
#include "poplar/exceptions.hpp"

namespace abele {
namespace {

using poplar::invalid_option;

constexpr const char* countOption = "target.numberRuntimeReplica";
constexpr const char* firstOption = "target.firstRuntimeReplica";

}  // namespace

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
