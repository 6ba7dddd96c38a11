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
  std::size_t n() const { return count_; }

  /// These give the named tensors by name, and then the anonymous ones by age.
  std::vector<TensorId> getAllTensorIds() const;
  std::vector<Tensor*> getAll() const;
  std::vector<Tensor*> getOfType(TensorType type) const;

 private:
  friend class Graph;

  /// With an empty id, it makes one up.
  void insert(std::unique_ptr<Tensor> tensor, const TensorId& id);
  std::unique_ptr<Tensor> extract(Tensor* tensor);

  std::map<TensorId, std::unique_ptr<Tensor>> named_;
  /// Entry 7 is "%7%", or null once that is gone. Most tensors are here, where they cost no search.
  std::vector<std::unique_ptr<Tensor>> anonymous_;
  std::size_t count_ = 0;
};

}  // namespace popart
