#pragma once

namespace poplar {

enum class VariableMappingMethod {
  /// The caller maps the variable.
  NONE,
  /// Equal runs of elements, one on each tile.
  LINEAR,
};

}  // namespace poplar
