// Pooling, each non-linearity and their gradients, beside a copy that reads and writes as many
// bytes on as many threads. A ratio of 1 is the copy's speed.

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

using Tensors = std::vector<Tensor>;
using Build = std::function<Tensor(Graph&, const Tensors&, Sequence&)>;

class Bench {
 public:
  Bench(poplar::Type type, std::string filter) : type_(type), filter_(std::move(filter)) {}

  void pooling(popnn::PoolingType kind, std::size_t kernel) const {
    using namespace popnn::pooling;
    const PoolParams params(kind, {side, side}, {kernel, kernel}, {2, 2}, {0, 0}, {0, 0}, channels,
                            batch, type_);
    const std::size_t pooled = params.getOutputFieldShape()[0];
    const std::string name = fmt::format("{0} pool {1}x{1}", asString(kind), kernel);
    compare(name, {side}, [&](Graph& graph, const Tensors& in, Sequence& prog) {
      return pool(graph, params, in[0], prog);
    });
    if (kind != popnn::PoolingType::MAX) {
      compare(name + " gradient", {pooled}, [&](Graph& graph, const Tensors& in, Sequence& prog) {
        return poolInputGradient(graph, params, 1, in[0], prog);
      });
      return;
    }
    // No branch depends on the values, so the maxima need not be the true ones.
    for (const std::string ties : {"all", "shared", "first"}) {
      compare(fmt::format("{} gradient, {}", name, ties), {side, pooled, pooled},
              [&](Graph& graph, const Tensors& in, Sequence& prog) {
                return poolInputGradient(
                    graph, params, in[0], in[1], in[2], ties == "shared", prog, {},
                    {{"maxGradientToFirstTie", ties == "first" ? "true" : "false"}});
              });
    }
  }

  void nonLinearity(popnn::NonLinearityType kind) const {
    const std::string name = popnn::asString(kind);
    compare(name, {side}, [&](Graph& graph, const Tensors& in, Sequence& prog) {
      return popnn::nonLinearity(graph, kind, in[0].dimRoll(1, 3), prog);
    });
    compare(name + " gradient", {side, side}, [&](Graph& graph, const Tensors& in, Sequence& prog) {
      return popnn::nonLinearityInputGradient(graph, kind, in[0].dimRoll(1, 3), in[1].dimRoll(1, 3),
                                              prog);
    });
  }

 private:
  /// Channels-last images with sides of this length.
  Tensor images(Graph& graph, std::int64_t length) const {
    std::vector<double> wave(1009);
    for (std::size_t i = 0; i < wave.size(); ++i) wave[i] = 4 * std::sin(i);
    const abele::Array period = abele::Array::of({std::ssize(wave)}, wave).as(type_.dataType());
    const abele::Shape shape{batch, channels, length, length};
    const abele::Array values(period.type(), {abele::elementCount(shape)});
    for (std::size_t at = 0; at < values.byteSize(); at += period.byteSize())
      std::copy_n(period.bytes(), std::min(period.byteSize(), values.byteSize() - at),
                  values.bytes() + at);
    return abele::addExternal(graph, values, shape, abele::poplibs::activationOrder(4), "x");
  }

  void compare(const std::string& name, const std::vector<std::size_t>& sides,
               const Build& build) const {
    if (name.find(filter_) == std::string::npos) return;
    const poplar::Device device = poplar::Device::createCPUDevice();
    Graph graph(device);
    Sequence prog;
    Tensors inputs;
    std::size_t elements = 0;
    for (const std::size_t length : sides)
      elements +=
          inputs.emplace_back(images(graph, static_cast<std::int64_t>(length))).numElements();
    const Tensor result = build(graph, inputs, prog);
    graph.createHostRead("result", result);
    poplar::Engine engine(graph, prog);
    engine.load(device);
    const double ours = bestSeconds([&] { engine.run(); });
    // A copy moves each of its bytes twice.
    const std::size_t bytes = (elements + result.numElements()) * sizeOf(type_.dataType());
    const double copy = secondsToCopy(static_cast<std::int64_t>(bytes / 2));
    fmt::print("{:<30} {:7.2f} ms   copy {:5.2f} ms   ratio {:.2f}\n", name, ours * 1e3, copy * 1e3,
               copy / ours);
  }

  poplar::Type type_;
  std::string filter_;
};

}  // namespace

int main(int argc, char** argv) {
  const std::string type = argc > 1 ? argv[1] : "half";
  if (argc > 3 || (type != "half" && type != "float")) {
    fmt::print(stderr, "usage: half_speed_bench [half|float] [a part of the names to run]\n");
    return 2;
  }
  const Bench bench(type == "half" ? poplar::HALF : poplar::FLOAT, argc > 2 ? argv[2] : "");
  for (const auto kind : {popnn::PoolingType::MAX, popnn::PoolingType::AVG}) {
    for (const std::size_t kernel : {2, 3}) bench.pooling(kind, kernel);
  }
  using enum popnn::NonLinearityType;
  for (const auto kind : {SIGMOID, HARD_SIGMOID, RELU, TANH, GELU, GELU_ERF, SWISH, SOFTMAX})
    bench.nonLinearity(kind);
}
