#pragma once

#include <set>
#include <string>
#include <vector>

namespace popart {

enum class PatternsLevel { NoPatterns, Minimal, Default, All };

/// Chooses the rewrites that make a model faster. Every model runs and trains without them.
///
/// "RecogniseOperators" turns what an exporter spelt out, such as GELU, into one op again. PopART's
/// own names are accepted and have no effect: the compiler does that work for every program.
/// An unknown name is refused.
class Patterns {
 public:
  /// Default and All enable every pattern, and the other two none.
  Patterns(PatternsLevel level = PatternsLevel::Default);
  explicit Patterns(const std::vector<std::string>& names);
  static Patterns create(const std::vector<std::string>& names) { return Patterns(names); }
  static std::vector<std::string> getAllPreAliasPatternNames();

  Patterns& enablePattern(const std::string& name, bool enable);
  bool isPatternEnabled(const std::string& name) const;

  Patterns& enableInPlace(bool enable) { return enablePattern("InPlace", enable); }
  bool isInPlaceEnabled() const { return isPatternEnabled("InPlace"); }
  /// Has no effect, since no pattern is mandatory.
  Patterns& enableRuntimeAsserts(bool /*enable*/) { return *this; }

  bool recognisesOperators() const { return isPatternEnabled("RecogniseOperators"); }

 private:
  std::set<std::string> enabled_;
};

}  // namespace popart
