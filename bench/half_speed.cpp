// Half pooling and each half non-linearity, beside a copy that reads and writes as many bytes on as
// many threads. A ratio of 1 is the copy's speed.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <functional>

#include "cpu/threads.hpp"
#include "poplar/Engine.hpp"
#include "poplar/internals.hpp"
#include "poplibs/dense.hpp"
#include "popnn/NonLinearity.hpp"
#include "popnn/NonLinearityDefUtil.hpp"
#include "popnn/Pooling.hpp"

namespace {

using poplar::Graph;
using poplar::Tensor;
using poplar::program::Sequence;

constexpr std::size_t batch = 32;
constexpr std::size_t channels = 64;
constexpr std::size_t side = 64;

double bestSeconds(const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int run = 0; run < 10; ++run) {
    const Clock::time_point start = Clock::now();
    work();
    best = std::min<decltype(best)>(best, Clock::now() - start);
  }
  return best.count();
}

double secondsToCopy(std::int64_t bytes) {
  const std::vector<char> from(bytes, 1);
  std::vector<char> to(bytes);
  return bestSeconds([&] {
    abele::cpu::parallelFor(bytes, abele::cpu::availableThreads(),
                            [&](std::int64_t begin, std::int64_t end, int /*thread*/) {
                              std::memcpy(&to[begin], &from[begin], end - begin);
                            });
  });
}

void compare(const std::string& name, const abele::Array& values,
             const std::function<Tensor(Graph&, const Tensor&, Sequence&)>& build) {
  const poplar::Device device = poplar::Device::createCPUDevice();
  Graph graph(device);
  Sequence prog;
  const Tensor x = abele::addExternal(graph, values, {batch, channels, side, side},
                                      abele::poplibs::activationOrder(4), "x");
  const Tensor y = build(graph, x, prog);
  graph.createHostRead("y", y);
  poplar::Engine engine(graph, prog);
  engine.load(device);
  const double ours = bestSeconds([&] { engine.run(); });
  // Each half is two bytes, and a copy moves each of its bytes twice.
  const double copy = secondsToCopy(static_cast<std::int64_t>(x.numElements() + y.numElements()));
  fmt::print("{:<16} {:7.2f} ms   copy {:5.2f} ms   ratio {:.2f}\n", name, ours * 1e3, copy * 1e3,
             copy / ours);
}

}  // namespace

int main() {
  std::vector<abele::Half> period(1009);
  for (std::size_t i = 0; i < period.size(); ++i) period[i] = abele::Half(4 * std::sin(i));
  const abele::Array values(abele::DataType::FLOAT16, {batch * channels * side * side});
  auto* halves = reinterpret_cast<abele::Half*>(values.bytes());
  for (std::int64_t i = 0; i < values.size(); ++i) halves[i] = period[i % period.size()];

  for (const auto type : {popnn::PoolingType::MAX, popnn::PoolingType::AVG}) {
    for (const std::size_t kernel : {2, 3}) {
      const popnn::pooling::PoolParams params(type, {side, side}, {kernel, kernel}, {2, 2}, {0, 0},
                                              {0, 0}, channels, batch, poplar::HALF);
      compare(fmt::format("{0} pool {1}x{1}", popnn::pooling::asString(type), kernel), values,
              [&](Graph& graph, const Tensor& x, Sequence& prog) {
                return popnn::pooling::pool(graph, params, x, prog);
              });
    }
  }
  using enum popnn::NonLinearityType;
  for (const auto type : {SIGMOID, HARD_SIGMOID, RELU, TANH, GELU, GELU_ERF, SWISH, SOFTMAX}) {
    compare(popnn::asString(type), values, [&](Graph& graph, const Tensor& x, Sequence& prog) {
      return popnn::nonLinearity(graph, type, x.dimRoll(1, 3), prog);
    });
  }
}
