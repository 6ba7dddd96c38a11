// Low-rank adaptation: a frozen matrix W acts as W + (alpha / rank) B A, and only A and B train.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "abele/trainer.hpp"
#include "graph/lowering/parameters.hpp"
#include "train/weights/adapter_nodes.hpp"
#include "train/weights/recovery.hpp"

namespace abele::train {

class Adapters {
 public:
  /// None.
  Adapters() = default;
  /// Gives the model the adapters that the options ask for, as initializers and as addends of ops.
  /// B starts at zero, so the model computes what it did. Throws if a weight cannot be adapted.
  /// By guesses alone it passes over the matrices that are converted, or that a fused op reads.
  Adapters(ModelGraph& model, const TrainerOptions& options, const Recovery& recovery);

  /// The names of A and B, for each adapted weight.
  std::vector<std::string> names() const;
  const AdapterSites& sites() const { return sites_; }

  /// Whether saving adds an adapter into the weight. A quantised or a 16-bit one would round that
  /// away, so its adapter is saved as nodes.
  bool mergesInto(const std::string& weight) const;
  /// The value of a weight, with any adapter that merges into it.
  Array merged(const std::string& weight, const Parameters& parameters) const;
  /// Takes a graph that `model` has written. Drops the adapters that merge, and spells out the
  /// rest.
  void prepareToSave(OnnxGraph& graph, const ModelGraph& model) const;

 private:
  struct Adapter {
    /// Whether the weight is stored as [in, out]. A is [rank, in], and B is [out, rank].
    bool inputsFirst;
    bool merges;
    std::string a;
    std::string b;
  };

  void attach(const MatrixUse& use, const Adapter& adapter);

  /// By weight.
  std::map<std::string, Adapter> adapters_;
  AdapterSites sites_;
  double scale_ = 1;
};

}  // namespace abele::train
