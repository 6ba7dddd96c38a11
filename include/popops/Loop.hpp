#pragma once

#include <cstddef>
#include <functional>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

namespace popops {

/// Is called once, with an UNSIGNED_INT of shape {1} that holds the index at run time.
using CountedLoopBodyType = std::function<poplar::program::Program(const poplar::Tensor&)>;

/// Runs the body for begin, begin + step, ..., below end.
poplar::program::Sequence countedLoop(poplar::Graph& graph, std::size_t begin, std::size_t end,
                                      std::size_t step, const CountedLoopBodyType& body,
                                      const poplar::DebugContext& debugContext = {});
inline poplar::program::Sequence countedLoop(poplar::Graph& graph, std::size_t count,
                                             const CountedLoopBodyType& body,
                                             const poplar::DebugContext& debugContext = {}) {
  return countedLoop(graph, 0, count, 1, body, debugContext);
}

/// Runs the body for count = begin, begin + step, ..., until count equals `limit`.
/// Both tensors are one INT, or one UNSIGNED_INT.
poplar::program::Sequence countedForLoop(poplar::Graph& graph, const poplar::Tensor& count,
                                         int begin, const poplar::Tensor& limit, int step,
                                         const poplar::program::Program& body,
                                         const poplar::DebugContext& debugContext = {});
poplar::program::Sequence countedForLoop(poplar::Graph& graph, int begin,
                                         const poplar::Tensor& limit, int step,
                                         const poplar::program::Program& body,
                                         const poplar::DebugContext& debugContext = {});

}  // namespace popops
