#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/ir/value.hpp"

namespace abele {

/// Arrays that are worked out from constants, such as a dequantised weight. Each is made once and
/// held once, however many steps use it. Copies of this share the arrays.
class DerivedConstants {
 public:
  /// `make` must give the same whenever `source` and `how` are the same. The source must not change
  /// while a step uses the result.
  Array derive(const Array& source, const std::string& how, const std::function<Array()>& make);
  /// As abele::evaluate.
  std::vector<Array> evaluate(const Values& constants);

  /// Lets go of those that nothing else holds.
  void dropUnused();
  std::int64_t bytes() const;

 private:
  class Recipe;

  struct Entry {
    Array value;
    /// The recipe names them by their addresses, which must not come to mean anything else.
    std::vector<Array> sources;
  };

  Array find(const Recipe& recipe) const;
  Array keep(const Recipe& recipe, Array value);

  std::unordered_map<std::string, std::shared_ptr<Entry>> byRecipe_;
};

}  // namespace abele
