// The heat stencil against a plain OpenMP loop, and the time to build graphs of many vertices.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <poplar/IPUModel.hpp>
#include <sstream>

#include "heat.hpp"

namespace {

using namespace poplar;

template <class Work>
double bestSeconds(const Work& work) {
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int turn = 0; turn < 5; ++turn) {
    const auto start = std::chrono::steady_clock::now();
    work();
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

/// The plate has a border of zeros. It gets the instructions that codelets get.
#ifdef __x86_64__
[[gnu::target_clones("avx2", "default")]]
#endif
void plainStep(const float* from, float* to, std::size_t width) {
  const std::size_t pitch = width + 2;
#pragma omp parallel for
  for (std::size_t y = 1; y <= width; ++y) {
    for (std::size_t i = y * pitch + 1; i <= y * pitch + width; ++i) {
      const float around = from[i - pitch] + from[i + pitch] + from[i - 1] + from[i + 1];
      to[i] = from[i] + heat::rate * (around - 4 * from[i]);
    }
  }
}

void stencil(const Device& device, const heat::Plate& plate) {
  const std::size_t width = plate.width();
  const unsigned pairs = 100'000'000 / (width * width);
  Engine engine = heat::engineFor(device, plate, pairs, HEAT "/stencil.codelet");
  const std::vector<float> warm(width * width, 1);
  engine.writeTensor("plate", warm.data(), warm.data() + warm.size());
  const double ours = bestSeconds([&] { engine.run(); });

  std::vector<float> even((width + 2) * (width + 2));
  std::vector<float> odd(even.size());
  for (std::size_t y = 1; y <= width; ++y) std::fill_n(&even[y * (width + 2) + 1], width, 1);
  const double plain = bestSeconds([&] {
    for (unsigned pair = 0; pair < pairs; ++pair) {
      plainStep(even.data(), odd.data(), width);
      plainStep(odd.data(), even.data(), width);
    }
  });
  fmt::print("heat, {0} x {0} cells in {1} vertices: {2:.3f} s, {3:.2f} times plain OpenMP's\n",
             width, plate.blocks * plate.blocks, ours, ours / plain);
}

/// Each vertex reads its neighbour's slice of one tensor and writes its own.
double manyVertices(const Device& device, std::size_t count) {
  Graph graph(device);
  std::stringstream source(R"(
    struct Shift : poplar::Vertex {
      poplar::Input<poplar::Vector<float>> in;
      poplar::Input<float> bias;
      poplar::Output<poplar::Vector<float>> out;
      void compute() { for (unsigned i = 0; i < in.size(); ++i) out[i] = in[i] + bias; }
    };)");
  graph.addCodelets(source);

  const std::clock_t start = std::clock();
  const Tensor rows = graph.addVariable(FLOAT, {count, 8});
  const ComputeSet set = graph.addComputeSet();
  for (std::size_t i = 0; i < count; ++i) {
    const Tensor own = rows[i];
    const VertexRef vertex = graph.addVertex(
        set, "Shift", {{"in", rows[(i + 1) % count]}, {"bias", own[0]}, {"out", own}});
    const unsigned tile = i % graph.getTarget().getNumTiles();
    graph.setTileMapping(vertex, tile);
    graph.setTileMapping(own, tile);
  }
  Engine engine(graph, program::Execute(set));
  engine.load(device);
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  fmt::print("{} vertices: built and compiled in {:.2f} s of CPU time; a run takes {:.1f} ms\n",
             count, seconds, 1e3 * bestSeconds([&] { engine.run(); }));
  return seconds;
}

}  // namespace

int main() try {
  const Device device = IPUModel().createDevice();
  stencil(device, {8, 128});
  stencil(device, {38, 64});
  const double small = manyVertices(device, 100'000);
  fmt::print("ten times the vertices take {:.1f} times as long\n",
             manyVertices(device, 1'000'000) / small);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
