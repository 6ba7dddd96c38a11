#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/ir/value.hpp"
#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"
#include "poplar/internals.hpp"

namespace abele {

class GraphLowering;

/// Marks a view that several ops read. If strides cannot express it, it is gathered once for all.
inline constexpr const char* sharedViewAttribute = "__shared_view";

/// What an operator's lowering works with.
struct Lowering {
  poplar::Graph& graph;
  poplar::program::Sequence& program;
  /// An absent input is not valid().
  std::vector<poplar::Tensor> inputs;
  /// The debug name for steps and variables.
  std::string name;
  /// What is lowering the op, for one that runs other ops or shares storage with them.
  GraphLowering& owner;

  const program::View& view(std::size_t input = 0) const { return viewOf(inputs[input]); }
  poplar::Tensor tensor(program::View view) const { return tensorOf(graph, std::move(view)); }
  /// A new variable, in row-major order unless another is given.
  poplar::Tensor allocate(const TensorInfo& info) const;
  poplar::Tensor allocate(const TensorInfo& info, const Axes& memoryOrder) const;
  /// A copy of the tensor in a variable of its own.
  poplar::Tensor duplicate(const poplar::Tensor& source) const;
};

/// Turns ops into Poplar steps, and remembers what each tensor became.
class GraphLowering {
 public:
  explicit GraphLowering(poplar::Graph& graph) : graph_(graph) {}

  /// Streams and Variables must be bound before the ops that read them are lowered.
  void bind(Value value, poplar::Tensor tensor) { tensors_[value.get()] = std::move(tensor); }
  poplar::Tensor tensorFor(Value value);
  void lower(const Op& op, poplar::program::Sequence& program);

  /// The storage that RemoteStore and RemoteLoad share, by buffer id.
  std::unordered_map<std::int64_t, poplar::Tensor> remoteBuffers;

 private:
  poplar::Graph& graph_;
  std::unordered_map<const popart::Tensor*, poplar::Tensor> tensors_;
};

/// The order in memory that the consumers of a weight or an input want, if they care.
std::optional<Axes> preferredOrder(Value value);

}  // namespace abele
