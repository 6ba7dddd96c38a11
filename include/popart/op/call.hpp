#pragma once

#include <memory>
#include <set>
#include <vector>

#include "popart/op.hpp"

namespace popart {

/// Runs a subgraph, in an IR that is built by hand. It has no gradient.
/// A model's Call nodes never become one: they are inlined, and so can be trained through.
class CallOp : public Op {
 public:
  /// Adds a call, with an argument for each of the callee's inputs and an anonymous output for each
  /// of its outputs. What the callee writes to an input reaches the caller only if it is
  /// `modified`.
  static CallOp* add(Graph& caller, const Graph& callee, const std::vector<Tensor*>& arguments,
                     std::set<InIndex> modified = {});

  const Graph& getCalledGraph() const { return callee_; }
  std::vector<const Graph*> getCalledGraphs() const override { return {&callee_}; }
  bool modifiesIndex(InIndex index) const override { return modified_.count(index) != 0; }
  bool hasSideEffect() const override;
  std::unique_ptr<Op> clone() const override { return std::make_unique<CallOp>(*this); }

 private:
  CallOp(Graph& caller, const Graph& callee, std::set<InIndex> modified);

  const Graph& callee_;
  std::set<InIndex> modified_;
};

}  // namespace popart
