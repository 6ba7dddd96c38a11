// Each element-wise non-linearity's worst errors in float, over 2^20 points in [-10, 10], as the
// table in docs/compatibility.md. The peer is the same call in double, which uses the C library.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "poplar/Engine.hpp"
#include "poplar/internals.hpp"
#include "popnn/NonLinearity.hpp"
#include "popnn/NonLinearityDefUtil.hpp"

namespace {

using abele::Array;
using abele::DataType;
using popnn::NonLinearityType;

constexpr std::int64_t points = 1 << 20;

/// The function at each point, and then its gradient at each.
std::vector<double> evaluate(NonLinearityType type, const Array& at, const Array& activations) {
  const poplar::Device device = poplar::Device::createCPUDevice();
  poplar::Graph graph(device);
  poplar::program::Sequence prog;
  const auto constant = [&](const Array& values) { return abele::addConstant(graph, values, ""); };
  const poplar::Tensor ones =
      constant(Array::of<double>({1}, {1}).as(at.type())).broadcast(points, 0);
  graph.createHostRead("results", concat(popnn::nonLinearity(graph, type, constant(at), prog),
                                         popnn::nonLinearityInputGradient(
                                             graph, type, constant(activations), ones, prog)));
  poplar::Engine engine(graph, prog);
  engine.loadAndRun(device);
  const Array results(at.type(), {2 * points});
  engine.readTensor("results", results.bytes(), results.bytes() + results.byteSize());
  return results.toVector<double>();
}

Array evenlySpaced(double lowest, double highest) {
  std::vector<float> values(points);
  for (std::int64_t i = 0; i < points; ++i) {
    values[i] =
        static_cast<float>(std::lerp(lowest, highest, static_cast<double>(i) / (points - 1)));
  }
  return Array::of({points}, values);
}

}  // namespace

int main() {
  using enum NonLinearityType;
  const Array x = evenlySpaced(-10, 10);
  const std::vector<double> at = x.toVector<double>();
  fmt::print(
      "| Function | Forward (ulp) | Forward, for x ≥ -3 (ulp) | Gradient (absolute) "
      "|\n|---|---|---|---|\n");
  for (const auto type : {SIGMOID, HARD_SIGMOID, RELU, TANH, GELU, GELU_ERF, SWISH}) {
    // These two take their gradient from their output.
    const Array activations = type == SIGMOID ? evenlySpaced(0, 1)
                              : type == TANH  ? evenlySpaced(-1, 1)
                                              : x;
    const std::vector<double> single = evaluate(type, x, activations);
    const std::vector<double> exact =
        evaluate(type, x.as(DataType::DOUBLE), activations.as(DataType::DOUBLE));
    double forward = 0;
    double central = 0;
    double gradient = 0;
    for (std::int64_t i = 0; i < points; ++i) {
      const double ulps =
          std::abs(single[i] - exact[i]) / std::exp2(std::max(std::logb(exact[i]), -126.0) - 23);
      forward = std::max(forward, ulps);
      if (at[i] >= -3) central = std::max(central, ulps);
      gradient = std::max(gradient, std::abs(single[points + i] - exact[points + i]));
    }
    fmt::print("| `{}` | {:.1f} | {:.1f} | {:.1e} |\n", popnn::asString(type), forward, central,
               gradient);
  }
}
