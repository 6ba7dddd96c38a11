// Fourier transforms, and the windows and filter banks that go with them. A transform is a product
// with a matrix that is made on import.

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

using std::numbers::pi;

/// The matrix grows with the square of this.
constexpr std::int64_t longestTransform = 8192;

/// Turns by step / steps of a circle. Quarter turns are exact, and mirrored ones cancel exactly.
std::complex<double> rootOfUnity(std::int64_t step, std::int64_t steps) {
  const auto sine = [&](std::int64_t quarterSteps) {
    const std::int64_t phase = quarterSteps % (2 * steps);
    const double value = std::sin(pi * std::min(phase, 2 * steps - phase) / (2 * steps));
    return quarterSteps / (2 * steps) % 2 == 0 ? value : -value;
  };
  return {sine(4 * step + steps), sine(4 * step)};
}

/// Of [..., samples, 1 or 2], which is cut or extended with zeros to `length`. A one-sided inverse
/// takes half a spectrum, and gives a real signal.
Value fourier(Value signal, std::int64_t length, bool inverse, bool oneSided) {
  const std::int64_t axis = signal.rank() - 2;
  const std::int64_t parts = signal.shape().back();
  requireFloat(signal);
  require(parts == 1 || parts == 2, "the last axis of {} must be 1 (real) or 2 (complex)",
          signal.shape());
  require(0 < length && length <= longestTransform, "the length must be 1 to {}, but is {}",
          longestTransform, length);
  const bool toReal = inverse && oneSided;
  const std::int64_t from = std::min(signal.shape()[axis], toReal ? length / 2 + 1 : length);
  const Shape to{oneSided && !inverse ? length / 2 + 1 : length, toReal ? 1 : 2};

  std::vector<std::complex<double>> roots;
  for (const std::int64_t step : axisRange(0, length)) roots.push_back(rootOfUnity(step, length));
  const Array matrix(DataType::DOUBLE, {from * parts, to[0] * to[1]});
  auto* entry = matrix.data<double>();
  for (std::int64_t row = 0; row < from * parts; ++row) {
    const std::int64_t j = row / parts;
    const double mirrored = toReal && j > 0 && 2 * j != length ? 2 : 1;
    const std::complex<double> unit(row % parts == 0 ? mirrored : 0,
                                    row % parts == 0 ? 0 : mirrored);
    for (std::int64_t k = 0; k < to[0]; ++k) {
      const std::complex<double> root = roots[j * k % length];
      const std::complex<double> share = unit * (inverse ? root : std::conj(root));
      *entry++ = share.real();
      if (!toReal) *entry++ = share.imag();
    }
  }
  // In double, since a direct sum gathers more rounding error than a fast transform does.
  const Shape batch = signal.sizes(0, axis);
  const Value rows = reshape(cast(slice(signal, axis, 0, from), DataType::DOUBLE),
                             {elementCount(batch), from * parts});
  const Value sums = matMul(rows, constant(signal.graph(), matrix));
  return reshape(cast(inverse ? sums / length : sums, signal.type()), concatenated(batch, to));
}

Value dft(const Node& n) {
  const Value x = n.input();
  const std::int64_t axis = n.axis(n.opset() < 20 ? 1 : -2);
  require(axis < x.rank() - 1, "the last axis holds the real and imaginary parts, and no signal");
  const std::int64_t size = x.shape()[axis];
  const bool toReal = n.flag("inverse") && n.flag("onesided");
  const Axes order = movingAxis(x.rank(), axis, x.rank() - 2);
  const Value y =
      fourier(transpose(x, order), n.integer("dft_length", toReal ? 2 * size - 2 : size),
              n.flag("inverse"), n.flag("onesided"));
  return transpose(y, inversePermutation(order));
}

Value stft(const Node& n) {
  const Value x = n.input().rank() == 2 ? unsqueeze(n.input(), 2) : n.input();
  const Value window = n.input(2);
  require(x.rank() == 3, "the signal must be [batch, samples, 1 or 2], but is {}", x.shape());
  const std::int64_t step = n.integer("frame_step");
  const std::int64_t length = n.integer("frame_length", window ? window.size() : x.shape()[1]);
  require(step > 0 && 0 < length && length <= x.shape()[1],
          "frames of {} samples, {} apart, do not fit a signal of {}", length, step, x.shape()[1]);
  const Value starts = iota(n.graph(), (x.shape()[1] - length) / step + 1, 0, 2) * step;
  Value frames = gather(x, starts + iota(n.graph(), length), 1);
  if (window) frames = frames * reshape(window, {length, 1});
  return fourier(frames, length, false, n.flag("onesided", true));
}

Value output(const Node& n, const Array& values) {
  return constant(n.graph(), values.as(n.dataType("output_datatype", DataType::FLOAT)));
}

/// A sum of cosines: the first weight is the constant's, the next the fundamental's, and so on.
Operator window(std::string_view name, std::vector<double> (*weightsOf)(const Node&)) {
  return {.name = name, .staticInputs = {{0, "size"}}, .expand = [=](const Node& n) {
            const Array values(DataType::DOUBLE, {n.integer("size")});
            const std::int64_t period = values.size() - (n.flag("periodic", true) ? 0 : 1);
            const std::vector<double> weights = weightsOf(n);
            for (std::int64_t i = 0; i < values.size(); ++i) {
              // A symmetric window of one sample is its peak.
              const double angle = period == 0 ? pi : 2 * pi * i / period;
              for (std::size_t k = 0; k < weights.size(); ++k) {
                values.data<double>()[i] += weights[k] * std::cos(k * angle);
              }
            }
            return output(n, values);
          }};
}

std::vector<double> hamming(const Node& n) {
  if (n.opset() < 29) return {25.0 / 46, -21.0 / 46};
  return {n.real("alpha", 0.54), -n.real("beta", 0.46)};
}

/// The triangles' corners lie on whole bins, as in ONNX's reference and ONNX Runtime.
Value melWeightMatrix(const Node& n) {
  const std::int64_t bands = n.integer("num_mel_bins");
  const std::int64_t length = n.integer("dft_length");
  const double lowest = std::log1p(n.real("lower_edge_hertz") / 700);
  const double step = (std::log1p(n.real("upper_edge_hertz") / 700) - lowest) / (bands + 2);
  const auto corner = [&](std::int64_t i) {
    return std::floor((length + 1) * 700.0 * std::expm1(lowest + i * step) / n.real("sample_rate"));
  };
  require(length >= 0, "'dft_length' must not be negative, but is {}", length);
  const Array weights(DataType::DOUBLE, {length / 2 + 1, bands});
  require(0 <= corner(0) && step >= 0 && corner(bands) < weights.shape()[0],
          "the edges must rise, and lie between 0 and half the sample rate");
  for (std::int64_t band = 0; band < bands; ++band) {
    const double peak = corner(band + 1);
    const double rise = std::max(peak - corner(band), 1.0);
    const double fall = std::max(corner(band + 2) - peak, 1.0);
    for (std::int64_t bin = 0; bin < weights.shape()[0]; ++bin) {
      const double distance = bin < peak ? (peak - bin) / rise : (bin - peak) / fall;
      weights.data<double>()[bin * bands + band] = std::max(1 - distance, 0.0);
    }
  }
  return output(n, weights);
}

}  // namespace

Operators signalProcessing() {
  using Weights = std::vector<double>;
  return {
      formula("DFT", {1, 3}, dft).withStatic({{1, "dft_length"}, {2, "axis"}}),
      formula("STFT", {2, 4}, stft).withStatic({{1, "frame_step"}, {3, "frame_length"}}),
      window("HannWindow", [](const Node&) { return Weights{0.5, -0.5}; }),
      window("HammingWindow", hamming),
      window("BlackmanWindow", [](const Node&) { return Weights{0.42, -0.5, 0.08}; }),
      formula("MelWeightMatrix", {5}, melWeightMatrix)
          .withStatic({{0, "num_mel_bins"},
                       {1, "dft_length"},
                       {2, "sample_rate"},
                       {3, "lower_edge_hertz"},
                       {4, "upper_edge_hertz"}}),
  };
}

}  // namespace abele::ops
