// Heat spreading over a square plate whose surroundings stay at zero.

#pragma once

#include <cstddef>
#include <poplar/Engine.hpp>
#include <poplar/Graph.hpp>
#include <string>
#include <vector>

namespace heat {

constexpr float rate = 0.2F;

/// The plate is cut into `blocks` by `blocks` squares of `side` by `side` cells, with side >= 2.
struct Plate {
  std::size_t blocks;
  std::size_t side;

  std::size_t width() const { return blocks * side; }
};

/// A time step from one [blocks, blocks, side, side] tensor to another, with a vertex per block.
inline poplar::program::Execute step(poplar::Graph& graph, const Plate& plate,
                                     const poplar::Tensor& from, const poplar::Tensor& to) {
  const poplar::Tensor cold = graph.addConstant(poplar::FLOAT, {plate.side}, 0, "cold");
  graph.setTileMapping(cold, 0);
  const poplar::ComputeSet set = graph.addComputeSet("diffuse");
  const std::size_t edge = plate.side - 1;
  for (std::size_t y = 0; y < plate.blocks; ++y) {
    for (std::size_t x = 0; x < plate.blocks; ++x) {
      // Connecting a neighbour's row or column is the halo exchange.
      const poplar::VertexRef vertex =
          graph.addVertex(set, "Diffuse",
                          {{"block", from[y][x].flatten()},
                           {"north", y > 0 ? from[y - 1][x][edge] : cold},
                           {"south", y + 1 < plate.blocks ? from[y + 1][x][0] : cold},
                           {"west", x > 0 ? from[y][x - 1].transpose()[edge] : cold},
                           {"east", x + 1 < plate.blocks ? from[y][x + 1].transpose()[0] : cold},
                           {"next", to[y][x].flatten()}});
      graph.setInitialValue(vertex["rate"], rate);
      const unsigned tile = (y * plate.blocks + x) % graph.getTarget().getNumTiles();
      graph.setTileMapping(vertex, tile);
      graph.setTileMapping(to[y][x], tile);
    }
  }
  return poplar::program::Execute(set);
}

/// Each run takes `2 * pairs` steps. The host reads and writes "plate", in row-major order.
inline poplar::Engine engineFor(const poplar::Device& device, const Plate& plate, unsigned pairs,
                                const std::string& codelets) {
  poplar::Graph graph(device);
  graph.addCodelets(codelets);
  const std::vector<std::size_t> shape{plate.blocks, plate.blocks, plate.side, plate.side};
  const poplar::Tensor even = graph.addVariable(poplar::FLOAT, shape, "even");
  const poplar::Tensor odd = graph.addVariable(poplar::FLOAT, shape, "odd");
  graph.createHostWrite("plate", even.dimShuffle({0, 2, 1, 3}));
  graph.createHostRead("plate", even.dimShuffle({0, 2, 1, 3}));
  const poplar::program::Sequence pair{step(graph, plate, even, odd),
                                       step(graph, plate, odd, even)};
  poplar::Engine engine(graph, poplar::program::Repeat(pairs, pair));
  engine.load(device);
  return engine;
}

}  // namespace heat
