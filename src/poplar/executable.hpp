#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/compile.hpp"
#include "poplar/graph_state.hpp"
#include "poplar/host_actions.hpp"

namespace abele {

/// All that an Engine is made from. Executable::serialize stores every field.
struct ExecutableState {
  /// The user's programs, and then any that Engine::load runs.
  compiler::CompiledModule compiled;
  /// By HostCall::function.
  std::vector<HostAction> actions;
  HostInterface interface;
  poplar::OptionFlags options;
  /// For each of the user's programs.
  std::vector<std::set<std::string>> streamsUsed;
};

}  // namespace abele
