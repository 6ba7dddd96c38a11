// The one primitive for control flow, as its gradient and the transforms see it. A branch is a loop
// of one turn or none.

#pragma once

#include <functional>
#include <memory>

#include "graph/ir/loop.hpp"
#include "graph/ir/operator.hpp"

namespace abele {

/// The op and its body's graph number their values alike:
///
///                 0               1 to `carriedCount`    the rest
///     inputs      count           initial values         what the body reads from outside
///     parameters  turn's number   carried values         the same
///     results     goes on?        next values            what is collected of a turn
///     outputs     turns that ran  last values            the same, of all turns
class LoopOp : public Op {
 public:
  /// It has no inputs, and its body no ops.
  LoopOp(const Settings& settings, std::int64_t most, bool backwards, std::size_t carriedCount);
  std::unique_ptr<Op> clone() const override;
  bool hasSideEffect() const override;

  Graph& body() const { return *body_; }
  Value parameter(std::size_t index) const { return body_->inputs[index]; }
  Values results() const { return Node(*yield_).inputs(); }
  Value result(std::size_t index) const { return yield_->input->slots[index]; }
  void setResults(const Values& results);
  /// The body's ops that must run although no result needs them.
  std::vector<Op*> effects() const;

  bool isCarried(std::size_t index) const { return 0 < index && index <= carriedCount; }
  bool isCaptured(std::size_t index) const { return index > carriedCount; }
  /// Whether it always takes `most` turns.
  bool isFixed() const { return inTensor(0)->isConstant() && !result(0); }
  Turns turns() const { return {most, inTensor(0), backwards}; }

  /// Lets the body read one more value from outside, and returns it as the body has it.
  Value capture(Value outer);
  /// Returns the output that collects a value of the body, which is added if need be.
  Value collect(Value inner);
  /// Adds the tensors of the body that depend on these, in the same turn or a later one.
  void addDependents(TensorSet& tensors, bool floatsOnly = false) const;

  std::int64_t most;
  bool backwards;
  std::size_t carriedCount;
  /// How many turns it can collect.
  std::int64_t room = 0;

 private:
  std::unique_ptr<Graph> body_;
  /// Reads the results, so that transforms treat them as any other values that are read.
  Op* yield_ = nullptr;
};

/// Null for any other op.
LoopOp* asLoop(const Op& op);
/// In the order of their making.
std::vector<LoopOp*> loopsIn(const Graph& graph);

/// The first half of `loop`. A Variable that the body assigns is carried too, after the others.
/// With no `room`, it chooses.
LoopOp& traceLoop(Graph& graph, const Turns& turns, const Values& initial, const LoopBody& body,
                  std::int64_t room = 0);

/// Moves what each turn would repeat out of a body that a transform has changed. The op is erased.
void hoistInvariants(LoopOp& op);

Values gradientOfLoop(const Node& node, const Gradients& outputs);
Several<poplar::Tensor> lowerLoop(const Node& node, Lowering& lowering);

}  // namespace abele
