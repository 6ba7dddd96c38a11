// Which ops of a ModelGraph read a value.

#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "graph/ir/model_graph.hpp"

namespace abele {

/// One operand of an op.
struct Use {
  ModelOp* op;
  std::size_t input;

  Value operand() const { return op->operand(input); }
  auto operator<=>(const Use&) const = default;
  bool isRunningStatistic() const { return op->type() == "BatchNormalization" && input >= 3; }
};

/// Chooses the ops that only pass their first operand on.
using Passes = std::function<bool(const ModelOp&)>;

inline bool isIdentity(const ModelOp& op) { return op.type() == "Identity"; }
inline bool keepsElements(const ModelOp& op) { return op.definition->keepsElements; }

/// Where the value's elements are read, in bodies too. An op that `passes` them on is not listed,
/// and its own readers are.
std::vector<Use> usesOf(Value value, const Passes& passes = isIdentity);
/// The value before the ops that pass it on.
Value sourceOf(Value value, const Passes& passes);
/// The other names that Identity nodes give to the value.
std::vector<std::string> aliasesOf(Value value);
/// Whether it has several uses. The two factors of a square count as one.
bool isTied(Value value);

/// The tensors that some op needs before the model runs, such as a Dropout's ratio, and all that
/// those are computed from.
TensorSet staticInputsOf(const std::vector<ModelOp*>& ops);

/// Whose a shared initializer is, at one of its uses.
struct Owner {
  /// Uses of one initializer that have the same key go on sharing it.
  std::string key;
  /// For its copy. May be empty.
  std::string name;
};
using Owners = std::map<Use, Owner>;

/// Exporters merge equal initializers, so the layers of a new model may share one bias of zeros.
/// This gives each owner of these initializers one of its own. A use that is not among `owners` has
/// an owner to itself. A copy takes the name of the Identity that it replaces, or else its owner's,
/// or else "<name>.1" and so on.
void untie(ModelGraph& model, const Values& initializers, const Owners& owners = {});
/// Unties each running mean or variance of a batch norm, and returns whether any was tied.
bool untieRunningStatistics(ModelGraph& model);

}  // namespace abele
