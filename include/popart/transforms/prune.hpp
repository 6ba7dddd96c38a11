#pragma once

#include <cstddef>
#include <typeinfo>

#include "popart/names.hpp"

namespace popart {

/// Removes the ops that no anchor, update or side effect needs.
class Prune {
 public:
  static std::size_t id() { return typeid(Prune).hash_code(); }
  /// Returns whether the graph changed. Throws if no op would be left.
  bool apply(Graph& graph) const;
};

}  // namespace popart
