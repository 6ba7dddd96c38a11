// Adapters as ONNX nodes: for a saved model that cannot merge them, and for a checkpoint's digest.

#pragma once

#include <map>
#include <string>
#include <string_view>

#include "train/weights/matrix_uses.hpp"

namespace abele::train {

/// An op that works with an adapted matrix.
struct AdapterSite {
  MatrixRole role;
  /// As in MatrixUse.
  std::string other;
  bool transposesOther;
  /// Whether the op works on the transpose of B A.
  bool transposesAdapter;
  /// One number, of the adapter's type.
  Array scale;
  std::string a;
  std::string b;
};

/// By the name of the result that the adapter changes.
using AdapterSites = std::map<std::string, AdapterSite>;

/// Adds the nodes of each site, in this domain, to a graph that `model` has written. Checkpoints
/// count them with their names and their order, so those must never change.
void spellOutAdapters(OnnxGraph& graph, const ModelGraph& model, const AdapterSites& sites,
                      std::string_view domain = "");

/// Whether it is one of those nodes, in a model that was saved with them.
bool isPartOfAdapter(const ModelOp& op);
/// Whether it is such a node that appends an adapter's part to a factor of an inner product.
inline bool widensFactor(const ModelOp& op) { return op.type() == "Concat" && isPartOfAdapter(op); }

}  // namespace abele::train
