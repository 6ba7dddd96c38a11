// The weight gradient: [taps * channels, windows] times the output gradient.

#include <algorithm>

#include "cpu/conv/algorithms.hpp"
#include "cpu/conv/partial_sums.hpp"
#include "cpu/matmul/multiplier.hpp"
#include "cpu/threads.hpp"

namespace abele::cpu {
namespace {

template <class T>
class WeightGradient final : public Routine<T> {
 public:
  WeightGradient(const ConvGeometry& geometry, int threads)
      : depthwise_(geometry.isDepthwise()),
        groups_(depthwise_ ? 1 : geometry.groups),
        inputsPerGroup_(geometry.inputs / geometry.groups),
        outputs_(geometry.outputs),
        rows_(elementCount(geometry.shapeOf(&Sweep::taps)) * inputsPerGroup_),
        columns_(outputs_ / groups_),
        gradientStrides_(rowMajorStrides(concatenated(
            concatenated({geometry.batch}, geometry.shapeOf(&Sweep::positions)), {outputs_}))),
        split_(chooseSplit(geometry, threads)),
        patches_(geometry.sweeps, geometry.batch, geometry.inputs, geometry.windowsPerChunk(),
                 split_.sums),
        weightRows_(offsetsOf({rows_}, {outputs_})) {
    split_.sums = static_cast<int>(std::min<std::int64_t>(split_.sums, patches_.chunks()));
    for (const std::int64_t tap : patches_.taps()) {
      for (std::int64_t k = 0; k < inputsPerGroup_; ++k) inputRows_.push_back(tap + k);
    }
    buffers_ = this->reservePerThread(patches_.bufferSize(), split_.threads());
    partials_ = this->reserve(rows_ * outputs_, split_.sums - 1);
    if (packsGradient()) {
      const std::int64_t windows = std::ssize(patches_.windows());
      packed_ = this->reservePerThread(
          ceilDiv(columns_, multiplier_.width) * paddedStride(windows * multiplier_.width),
          split_.threads());
    }
  }

  void run(const Arguments<T>& arguments) const override {
    parallelFor(split_.threads(), split_.threads(),
                [&](std::int64_t, std::int64_t, int thread) { sumShare(arguments, thread); });
    addPartialSums(arguments, partials_, split_.sums - 1, rows_ * outputs_, split_.threads());
  }

 private:
  /// Threads divide the windows into partial sums, and the weights into bands of rows.
  struct Split {
    int sums;
    int bands;

    int threads() const { return sums * bands; }
  };

  Split chooseSplit(const ConvGeometry& geometry, int limit) const {
    const std::int64_t windows = geometry.batch * gradientStrides_[0] / outputs_;
    const int threads = threadsFor(groups_ * multiplier_.cycles(rows_, columns_, windows), limit);
    // A partial sum costs a copy of the weights, which a few windows would not repay.
    int sums = static_cast<int>(std::clamp<std::int64_t>(windows / 256, 1, threads));
    while (threads % sums != 0) --sums;
    return {sums, threads / sums};
  }

  /// Narrow rows of whole vectors are as good as a panel.
  bool packsGradient() const {
    return !depthwise_ && (columns_ % multiplier_.lanes != 0 || outputs_ > 2 * multiplier_.width);
  }

  void sumShare(const Arguments<T>& arguments, int thread) const {
    const int sum = thread / split_.bands;
    const int band = thread % split_.bands;
    const std::int64_t top = rows_ * band / split_.bands;
    const std::int64_t first = patches_.chunks() * sum / split_.sums;
    const std::int64_t width = multiplier_.width;
    T* const result = sum == 0 ? arguments.output : arguments.buffer(partials_, sum - 1);
    const auto multiply = depthwise_ ? multiplier_.multiplyColumnwise : multiplier_.multiply;

    for (std::int64_t i = first; i < patches_.chunks() * (sum + 1) / split_.sums; ++i) {
      const Patches::Chunk chunk = patches_.chunk(i);
      const T* const input =
          patches_.load(arguments.inputs[1], chunk, arguments.buffer(buffers_, thread));
      const T* const gradient =
          arguments.inputs[0] + chunk.image * gradientStrides_[0] + chunk.row * gradientStrides_[1];
      for (std::int64_t group = 0; group < groups_; ++group) {
        Panels<const T> panels{gradient + group * columns_, outputs_, width};
        if (packsGradient()) {
          T* const packed = arguments.buffer(packed_, thread);
          multiplier_.pack({panels.data, outputs_, 1}, chunk.windows, columns_,
                           {packed, width, paddedStride(width * chunk.windows)});
          panels = {packed, width, paddedStride(width * chunk.windows)};
        }
        multiply({.rows = rows_ * (band + 1) / split_.bands - top,
                  .columns = columns_,
                  .depth = chunk.windows,
                  .a = input + group * inputsPerGroup_,
                  .aRows = inputRows_.data() + top,
                  .aDepths = patches_.windows().data(),
                  .b = panels,
                  .c = result + group * columns_,
                  .cRows = weightRows_.data() + top,
                  .accumulate = i > first});
      }
    }
  }

  Multiplier<T> multiplier_ = Multiplier<T>::best();
  /// A depthwise convolution is one group, multiplied column by column.
  bool depthwise_;
  std::int64_t groups_;
  std::int64_t inputsPerGroup_;
  std::int64_t outputs_;
  /// The weights of one group.
  std::int64_t rows_;
  std::int64_t columns_;
  Shape gradientStrides_;
  Split split_;
  Patches patches_;
  Shape weightRows_, inputRows_;
  Scratch buffers_, partials_, packed_;
};

}  // namespace

template <class T>
std::unique_ptr<Routine<T>> planDirectWeightGradient(const ConvGeometry& geometry, int threads) {
  return std::make_unique<WeightGradient<T>>(geometry, threads);
}

template std::unique_ptr<Routine<float>> planDirectWeightGradient(const ConvGeometry&, int);
template std::unique_ptr<Routine<double>> planDirectWeightGradient(const ConvGeometry&, int);

}  // namespace abele::cpu
