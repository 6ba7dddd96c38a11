// The forward pass and the input gradient: [windows, taps * channels] times the packed weights.

#include <algorithm>
#include <numeric>
#include <utility>

#include "cpu/conv/algorithms.hpp"
#include "cpu/matmul/multiplier.hpp"
#include "cpu/threads.hpp"

namespace abele::cpu {
namespace {

/// A correlation with some of the kernel's taps, which gives a regular grid of result pixels.
struct Phase {
  std::vector<Sweep> sweeps;
  /// For each of its taps, the kernel's tap.
  Shape taps{0};
  /// In pixels: where the grid starts, and its steps for batch and field.
  std::int64_t start = 0;
  Shape steps;
};

Phase forwardPhase(const ConvGeometry& geometry) {
  return {geometry.sweeps, axisRange(0, elementCount(geometry.shapeOf(&Sweep::taps))), 0,
          rowMajorStrides(concatenated({geometry.batch}, geometry.shapeOf(&Sweep::positions)))};
}

/// The input pixels at `residues` modulo the strides all get their gradient through the same taps.
/// Taking each such class alone avoids multiplying by the zeros of a dilated output gradient.
Phase gradientPhase(const ConvGeometry& geometry, const Shape& residues) {
  Phase phase{.steps =
                  rowMajorStrides(concatenated({geometry.batch}, geometry.shapeOf(&Sweep::field)))};
  for (std::size_t axis = 0; axis < residues.size(); ++axis) {
    const Sweep& forward = geometry.sweeps[axis];
    Sweep backward{.field = forward.positions,
                   .positions = ceilDiv(forward.field - residues[axis], forward.stride),
                   .dilation = forward.dilation / std::gcd(forward.dilation, forward.stride)};
    Shape reaching;
    for (std::int64_t tap = forward.taps; tap-- > 0;) {
      const std::int64_t distance = residues[axis] - forward.first - tap * forward.dilation;
      if (distance % forward.stride != 0) continue;
      if (reaching.empty()) backward.first = distance / forward.stride;
      reaching.push_back(tap);
    }
    backward.taps = std::max<std::int64_t>(std::ssize(reaching), 1);
    phase.sweeps.push_back(backward);

    for (const std::int64_t outer : std::exchange(phase.taps, {})) {
      for (const std::int64_t tap : reaching) phase.taps.push_back(outer * forward.taps + tap);
    }
    phase.start += residues[axis] * phase.steps[axis + 1];
    phase.steps[axis + 1] *= forward.stride;
  }
  return phase;
}

/// All that the packed weights depend on.
Shape formOf(const std::vector<Phase>& phases, bool transposed, std::int64_t groups) {
  Shape form{transposed ? 1 : 0, groups};
  for (const Phase& phase : phases) form = concatenated(concatenated(form, {-1}), phase.taps);
  return form;
}

template <class T>
class Correlation final : public Routine<T> {
 public:
  /// With `transposed`, it goes from the convolution's outputs to its inputs.
  Correlation(const ConvGeometry& geometry, std::vector<Phase> phases, bool transposed, int threads)
      : depthwise_(geometry.isDepthwise()), groups_(depthwise_ ? 1 : geometry.groups) {
    const std::int64_t sources = transposed ? geometry.outputs : geometry.inputs;
    const std::int64_t results = transposed ? geometry.inputs : geometry.outputs;
    depth_ = sources / geometry.groups;
    columns_ = results / groups_;
    weights_ = {nullptr, geometry.outputs, 1};
    if (transposed && !depthwise_) weights_ = weights_.transposed();
    weightsPerTap_ = geometry.inputs / geometry.groups * geometry.outputs;
    groupStride_ = geometry.outputs / groups_;

    const std::int64_t products = geometry.batch *
                                  elementCount(geometry.shapeOf(&Sweep::positions)) *
                                  elementCount(geometry.shapeOf(&Sweep::taps));
    threads_ = threadsFor(groups_ * multiplier_.cycles(products, columns_, depth_), threads);

    if (geometry.keepsWeights) this->keepPacking(1, formOf(phases, transposed, geometry.groups));
    std::int64_t bufferSize = 0;
    for (Phase& phase : phases) {
      Patches patches(phase.sweeps, geometry.batch, sources, geometry.windowsPerChunk(), threads_);

      Shape depths;
      for (std::size_t tap = 0; tap < phase.taps.size(); ++tap) {
        for (std::int64_t k = 0; k < depth_; ++k) depths.push_back(patches.taps()[tap] + k);
      }
      phase.start *= results;
      for (std::int64_t& step : phase.steps) step *= results;
      Shape resultRows = patches.windowsIn(phase.steps);
      const Scratch packed =
          this->reservePacked(std::ssize(depths) * roundUp(columns_, multiplier_.width), groups_);
      chunks_ = std::max(chunks_, patches.chunks());
      bufferSize = std::max(bufferSize, patches.bufferSize());
      plans_.push_back(
          {std::move(phase), std::move(patches), std::move(depths), std::move(resultRows), packed});
    }

    buffers_ = this->reservePerThread(bufferSize, threads_);
  }

  void run(const Arguments<T>& arguments) const override {
    arguments.pack([&] {
      for (const Plan& plan : plans_) packWeights(arguments, plan);
    });
    // The phases' chunks cover about the same pixels, so they go together while those are in cache.
    balancedFor(chunks_, threads_, [&](std::int64_t begin, std::int64_t end, int thread) {
      for (std::int64_t i = begin; i < end; ++i) {
        for (const Plan& plan : plans_) {
          if (i < plan.patches.chunks()) correlate(arguments, plan, plan.patches.chunk(i), thread);
        }
      }
    });
  }

 private:
  struct Plan {
    Phase phase;
    Patches patches;
    Shape depths;
    Shape resultRows;
    /// The weights of each group.
    Scratch packed;
  };

  void packWeights(const Arguments<T>& arguments, const Plan& plan) const {
    const std::int64_t width = multiplier_.width;
    const std::int64_t taps = std::ssize(plan.phase.taps);
    const auto share = [&](std::int64_t begin, std::int64_t end, int) {
      for (std::int64_t i = begin; i < end; ++i) {
        const std::int64_t group = i / taps;
        const std::int64_t tap = i % taps;
        Matrix<const T> weights = weights_;
        weights.data =
            arguments.inputs[1] + plan.phase.taps[tap] * weightsPerTap_ + group * groupStride_;
        multiplier_.pack(weights, depth_, columns_,
                         {arguments.buffer(plan.packed, group) + tap * depth_ * width, width,
                          taps * depth_ * width});
      }
    };
    parallelFor(groups_ * taps, threadsFor(taps * weightsPerTap_ / 2, threads_), share);
  }

  void correlate(const Arguments<T>& arguments, const Plan& plan, const Patches::Chunk& chunk,
                 int thread) const {
    const Phase& phase = plan.phase;
    const std::int64_t depth = std::ssize(plan.depths);
    const T* const source = depth == 0 ? arguments.inputs[0]
                                       : plan.patches.load(arguments.inputs[0], chunk,
                                                           arguments.buffer(buffers_, thread));
    T* const result =
        arguments.output + phase.start + chunk.image * phase.steps[0] + chunk.row * phase.steps[1];
    const auto multiply = depthwise_ ? multiplier_.multiplyColumnwise : multiplier_.multiply;
    for (std::int64_t group = 0; group < groups_; ++group) {
      multiply({.rows = chunk.windows,
                .columns = columns_,
                .depth = depth,
                .a = source + group * depth_,
                .aRows = plan.patches.windows().data(),
                .aDepths = plan.depths.data(),
                .b = {arguments.buffer(plan.packed, group), multiplier_.width,
                      depth * multiplier_.width},
                .c = result + group * columns_,
                .cRows = plan.resultRows.data()});
    }
  }

  Multiplier<T> multiplier_ = Multiplier<T>::best();
  /// A depthwise convolution is one group, multiplied column by column.
  bool depthwise_;
  std::int64_t groups_;
  /// The weights of one tap and group are a [depth, columns] matrix.
  std::int64_t depth_ = 0;
  std::int64_t columns_ = 0;
  Matrix<const T> weights_;
  std::int64_t weightsPerTap_ = 0;
  std::int64_t groupStride_ = 0;
  std::vector<Plan> plans_;
  std::int64_t chunks_ = 0;
  int threads_ = 1;
  Scratch buffers_;
};

}  // namespace

template <class T>
std::unique_ptr<Routine<T>> planDirectForward(const ConvGeometry& geometry, int threads) {
  return std::make_unique<Correlation<T>>(geometry, std::vector{forwardPhase(geometry)}, false,
                                          threads);
}

template <class T>
std::unique_ptr<Routine<T>> planDirectInputGradient(const ConvGeometry& geometry, int threads) {
  Shape counts;
  for (const Sweep& sweep : geometry.sweeps) counts.push_back(std::min(sweep.stride, sweep.field));
  const Shape places = rowMajorStrides(counts);
  std::vector<Phase> phases;
  for (std::int64_t i = 0; i < elementCount(counts); ++i) {
    Shape residues;
    for (std::size_t axis = 0; axis < counts.size(); ++axis) {
      residues.push_back(i / places[axis] % counts[axis]);
    }
    phases.push_back(gradientPhase(geometry, residues));
  }
  return std::make_unique<Correlation<T>>(geometry, std::move(phases), true, threads);
}

template std::unique_ptr<Routine<float>> planDirectForward(const ConvGeometry&, int);
template std::unique_ptr<Routine<double>> planDirectForward(const ConvGeometry&, int);
template std::unique_ptr<Routine<float>> planDirectInputGradient(const ConvGeometry&, int);
template std::unique_ptr<Routine<double>> planDirectInputGradient(const ConvGeometry&, int);

}  // namespace abele::cpu
