#pragma once

#include <cstddef>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

namespace popops {

/// Has no effect.
struct GatherParams {
  GatherParams() = default;
  GatherParams(std::size_t maxElementsPerTile) : maxElementsPerTile(maxElementsPerTile) {}

  std::size_t maxElementsPerTile = 65535;
};

/// The indices' dimensions take the place of `axis`. It treats an index as multiSlice does.
poplar::Tensor gather(poplar::Graph& graph, const poplar::Tensor& input,
                      const poplar::Tensor& indices, unsigned axis, poplar::program::Sequence& prog,
                      GatherParams params, const poplar::DebugContext& debugContext = {},
                      const poplar::OptionFlags& options = {});

}  // namespace popops
