#pragma once

#include <map>

#include "popart/tensorinfo.hpp"

namespace popart {

/// The types and shapes of inputs, in place of what the model states. A symbolic dimension that one
/// of them binds has that size in the model's other inputs too.
class InputShapeInfo {
 public:
  void add(const TensorId& id, const TensorInfo& info) { infos_[id] = info; }
  bool has(const TensorId& id) const { return infos_.count(id) != 0; }
  const TensorInfo& get(const TensorId& id) const {
    if (!has(id)) throw error("InputShapeInfo has nothing for '" + id + "'");
    return infos_.at(id);
  }
  const std::map<TensorId, TensorInfo>& getInfos() const { return infos_; }

 private:
  std::map<TensorId, TensorInfo> infos_;
};

}  // namespace popart
