#pragma once

namespace poplar {

enum class TensorCloneMethod {
  /// The source's order in memory, and its broadcast dimensions stay broadcast.
  PRESERVE_ORDER_AND_ALIASES,
  /// Row-major order.
  CREATE_NEW_ORDER,
  /// The source's order in memory, with an element of its own at each index.
  PRESERVE_ORDER_UNLESS_ALIASES,
  /// As PRESERVE_ORDER_AND_ALIASES.
  GATHER_AND_PRESERVE_TILE_ORDER_AND_ALIASES,
};

}  // namespace poplar
