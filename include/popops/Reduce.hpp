#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"
#include "popops/Operation.hpp"

// 16-bit floats are reduced in float. The options have no effect.

namespace popops {

/// `update` and `scale` need ADD, SQUARE_ADD or LOG_ADD.
struct ReduceParams {
  ReduceParams() = default;
  ReduceParams(Operation op, bool update = false) : op(op), update(update) {}
  ReduceParams(Operation op, bool update, poplar::Tensor scale)
      : op(op), update(update), scale(std::move(scale)), useScale(true) {}

  Operation op = Operation::ADD;
  /// Accumulate into the output.
  bool update = false;
  /// One element, which multiplies the result. For LOG_ADD it is a logarithm, and is added.
  poplar::Tensor scale;
  bool useScale = false;
};

/// The result lacks `dimensions`. The others keep their order in memory.
poplar::Tensor reduce(poplar::Graph& graph, const poplar::Tensor& input,
                      const poplar::Type& outputType, const std::vector<std::size_t>& dimensions,
                      const ReduceParams& params, poplar::program::Sequence& prog,
                      const poplar::DebugContext& debugContext = {},
                      const poplar::OptionFlags& options = {});
poplar::Tensor reduce(poplar::Graph& graph, const poplar::Tensor& input,
                      const std::vector<std::size_t>& dimensions, const ReduceParams& params,
                      poplar::program::Sequence& prog,
                      const poplar::DebugContext& debugContext = {},
                      const poplar::OptionFlags& options = {});

/// The output's shape may differ from the result's by dimensions of 1.
void reduceWithOutput(poplar::Graph& graph, const poplar::Tensor& input,
                      const poplar::Tensor& output, const std::vector<std::size_t>& dimensions,
                      const ReduceParams& params, poplar::program::Sequence& prog,
                      const poplar::DebugContext& debugContext = {},
                      const poplar::OptionFlags& options = {});

}  // namespace popops
