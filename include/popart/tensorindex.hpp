#pragma once

#include <vector>

#include "popart/names.hpp"

namespace popart {

/// An op's inputs or its outputs. Optional ones may be absent.
class TensorIndexMap {
 public:
  bool hasIndex(int index) const;
  /// Throws if it is absent.
  Tensor* tensor(int index) const;
  const TensorId& id(int index) const;
  /// Those that are present, in order.
  std::vector<Tensor*> tensors() const;
  int n() const { return static_cast<int>(tensors().size()); }

  /// By index, with null for those that are absent.
  std::vector<Tensor*> slots;
};

}  // namespace popart
