#pragma once

#include <cstdint>
#include <optional>

#include "poplar/graph_state.hpp"

namespace abele {

/// The Engine options that become steps, which Engine::load runs.
class LoadSettings {
 public:
  explicit LoadSettings(const poplar::OptionFlags& options);

  bool needSteps() const { return traps_ || stochasticRounding_ || nanOnOverflow_ || seed_; }
  void emit(const GraphState& graph, program::Builder& builder) const;
  /// Throws invalid_option if they differ, since an Engine cannot change the steps.
  void requireAsCompiled(const LoadSettings& compiled) const;

 private:
  bool traps_;
  bool stochasticRounding_;
  std::optional<bool> nanOnOverflow_;
  std::optional<std::uint64_t> seed_;
};

}  // namespace abele
