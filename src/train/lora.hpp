// Low-rank adaptation: a frozen matrix W acts as W + (alpha / rank) B A, and only A and B train.

#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "abele/trainer.hpp"

namespace abele::train {

class Adapters {
 public:
  /// None.
  Adapters() = default;
  /// Gives the model the adapters that the options ask for, as initializers and nodes of their own.
  /// B starts at zero, so the model computes what it did. Throws if a weight cannot be adapted.
  Adapters(OnnxModel& model, const TrainerOptions& options);

  /// The names of A and B, for each adapted weight.
  std::vector<std::string> names() const;

  /// The model as it was without them.
  OnnxModel removedFrom(OnnxModel model) const;
  /// The value of one of that model's weights, with its adapter added in if it has one. `read`
  /// gives the values in the adapted model.
  Array merged(const std::string& weight,
               const std::function<Array(const std::string&)>& read) const;
  bool adapts(const std::string& weight) const { return adapters_.contains(weight); }

 private:
  struct Adapter {
    /// Whether the weight is stored as [in, out]. A is [rank, in], and B is [out, rank].
    bool inputsFirst;
    std::string a;
    std::string b;
  };

  void addNodes(OnnxGraph& graph) const;

  /// By weight.
  std::map<std::string, Adapter> adapters_;
  double scale_ = 1;
  /// Of the names of the added nodes and their tensors.
  std::string prefix_;
  bool addsOpset_ = false;
};

}  // namespace abele::train
