#pragma once

#include <map>
#include <string>
#include <vector>

#include "popart/names.hpp"

namespace popart {

enum class AnchorReturnTypeId { Final, EveryN, All, Sum };

/// Which of a tensor's values a run returns.
class AnchorReturnType {
 public:
  /// "Final", "All" or "Sum", in any case.
  AnchorReturnType(const std::string& type = "All");
  /// "EveryN": the last of each `period` batches.
  AnchorReturnType(const std::string& type, int period);

  AnchorReturnTypeId id() const { return id_; }
  /// The period of an EveryN anchor.
  int rp() const;
  std::string str() const;

 private:
  AnchorReturnTypeId id_;
  int period_ = 0;
};

using AnchorReturnTypeMap = std::map<TensorId, AnchorReturnType>;

/// How many batches one run takes, and which tensors (anchors) it returns.
class DataFlow {
 public:
  DataFlow(int batchesPerStep = 1, AnchorReturnTypeMap anchors = {});
  DataFlow(int batchesPerStep, const std::vector<TensorId>& anchors,
           const AnchorReturnType& type = AnchorReturnType("All"));

  int batchesPerStep() const { return batchesPerStep_; }
  std::vector<TensorId> anchors() const;
  int nAnchors() const { return static_cast<int>(anchors_.size()); }
  bool isAnchored(const TensorId& id) const { return anchors_.count(id) != 0; }
  const AnchorReturnType& art(const TensorId& id) const;
  const AnchorReturnTypeMap& getAnchorReturnTypeMap() const { return anchors_; }

 private:
  int batchesPerStep_;
  AnchorReturnTypeMap anchors_;
};

}  // namespace popart
