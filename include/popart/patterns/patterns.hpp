#pragma once

namespace popart {

enum class PatternsLevel { NoPatterns, Minimal, Default, All };

/// Chooses the rewrites that make a model faster. Every model runs and trains without them.
class Patterns {
 public:
  Patterns(PatternsLevel level = PatternsLevel::Default) : level_(level) {}

  /// Whether operators that an exporter spelt out, such as GELU, become one op again.
  bool recognisesOperators() const { return level_ >= PatternsLevel::Default; }

 private:
  PatternsLevel level_;
};

}  // namespace popart
