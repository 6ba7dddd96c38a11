// Giving the ops of a ModelGraph shapes, in another graph. Tensors keep their names there.

#pragma once

#include <vector>

#include "graph/ir/import.hpp"
#include "graph/ir/uses.hpp"

namespace abele {

/// The ops of a ModelGraph that compute some of its values.
struct ModelPart {
  ModelPart(const ModelGraph& model, const Values& results, bool keepsSideEffects = false);

  /// In order, with those in their bodies.
  std::vector<ModelOp*> ops;
  /// The results, and all that the ops read.
  TensorSet tensors;
};

/// Throws for the operators that Abele lacks, outside bodies, and lists them all.
void requireSupported(const std::vector<ModelOp*>& ops, const Opsets& opsets);

/// Adds the primitives that the op stands for, unless it is nested. Its inputs must be in the graph
/// already. An output that only repeats an input is left out, unless `needed` is null or has it.
void expandOp(Graph& graph, const ModelOp& op, const TensorSet* needed = nullptr);

}  // namespace abele
