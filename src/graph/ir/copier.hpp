#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "graph/ir/value.hpp"

namespace abele {

/// Adds an op that does what `op` does, to the graph of the settings and on other inputs.
Op* copyOf(const Op& op, Op::Settings settings, const Values& inputs);

/// Copies the ops that compute some values into another graph, each once and in its old order.
class Copier {
 public:
  /// Gives what stands for a value there, or none if it is to be copied. It is asked once for each.
  using Boundary = std::function<Value(Value)>;

  explicit Copier(Graph& destination, Boundary boundary = {})
      : destination_(destination), boundary_(std::move(boundary)) {}

  void bind(Value original, Value copy) { copies_[original.get()] = copy; }
  /// The `effects` are copied too, although no value needs them. None stays none.
  Values copy(const Values& values, const std::vector<Op*>& effects = {});

 private:
  bool isThere(Value value);
  Value counterpartOf(Value value);
  void add(const Op& op);

  Graph& destination_;
  Boundary boundary_;
  /// None for a value that is yet to be copied.
  std::unordered_map<const popart::Tensor*, Value> copies_;
};

}  // namespace abele
