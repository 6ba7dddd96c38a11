// Low-rank adaptation: a frozen matrix W acts as W + (alpha / rank) B A, and only A and B train.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "abele/trainer.hpp"
#include "graph/ir/uses.hpp"
#include "graph/lowering/parameters.hpp"

namespace abele::train {

/// An op that reads an adapted matrix.
struct AdapterSite {
  /// Which operand the matrix is.
  std::size_t input;
  /// Otherwise it multiplies.
  bool looksUpRows;
  bool transposesOther;
  /// Whether the op works on the transpose of B A.
  bool transposesAdapter;
  /// One number, of the matrix's type.
  Array scale;
  std::string a;
  std::string b;
};

class Adapters {
 public:
  /// None.
  Adapters() = default;
  /// Gives the model the adapters that the options ask for, as initializers and as addends of ops.
  /// B starts at zero, so the model computes what it did. Throws if a weight cannot be adapted.
  Adapters(ModelGraph& model, const TrainerOptions& options);

  /// The names of A and B, for each adapted weight.
  std::vector<std::string> names() const;
  bool adapts(const std::string& weight) const { return adapters_.contains(weight); }
  /// The value of a weight, with its adapter added in if it has one.
  Array merged(const std::string& weight, const Parameters& parameters) const;
  /// By the name of the op's result.
  const std::map<std::string, AdapterSite>& sites() const { return sites_; }

 private:
  struct Adapter {
    /// Whether the weight is stored as [in, out]. A is [rank, in], and B is [out, rank].
    bool inputsFirst;
    std::string a;
    std::string b;
  };

  void attach(const Use& use, const Adapter& adapter, DataType type);

  /// By weight.
  std::map<std::string, Adapter> adapters_;
  std::map<std::string, AdapterSite> sites_;
  double scale_ = 1;
};

}  // namespace abele::train
