#pragma once

#include <map>
#include <memory>
#include <vector>

#include "popart/tensor.hpp"

namespace popart {

/// A graph's tensors, by name.
class Tensors {
 public:
  /// Throws if there is none of that name.
  Tensor* get(const TensorId& id) const;
  /// Null if there is none.
  Tensor* find(const TensorId& id) const;
  bool contains(const TensorId& id) const { return find(id) != nullptr; }
  std::size_t n() const { return tensors_.size(); }

  /// These are sorted by name.
  std::vector<TensorId> getAllTensorIds() const;
  std::vector<Tensor*> getAll() const;
  std::vector<Tensor*> getOfType(TensorType type) const;

 private:
  friend class Graph;

  std::map<TensorId, std::unique_ptr<Tensor>> tensors_;
};

}  // namespace popart
