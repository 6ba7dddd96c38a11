#pragma once

#include <unordered_map>
#include <vector>

#include "graph/ir/value.hpp"

namespace abele {

/// Adds the ops that carry gradients back through others, to the graph of those.
class Backpropagation {
 public:
  struct Gradient {
    Value value;
    /// What it is the sum of.
    Values terms;
    /// Those of the op that contributed last.
    Op::Settings settings;
  };

  /// The ops are in the order of their schedule. Only an `active` tensor gets a gradient from them.
  Backpropagation(std::vector<Op*> ops, TensorSet active);

  /// The settings for the gradient of an op that has these.
  Op::Settings mirrored(Op::Settings settings) const;
  void contribute(Value tensor, Value term);
  void run();

  /// In the order in which they got their first terms.
  const Values& reached() const { return reached_; }
  /// Its value is none if no gradient has reached the tensor.
  const Gradient& of(Value tensor) { return gradients_[tensor.get()]; }

 private:
  void propagate(const Op& op);

  std::vector<Op*> ops_;
  TensorSet active_;
  std::unordered_map<const popart::Tensor*, Gradient> gradients_;
  Values reached_;
  /// The position at which the forward pass turns into the backward one.
  std::int64_t turn_ = 0;
};

}  // namespace abele
