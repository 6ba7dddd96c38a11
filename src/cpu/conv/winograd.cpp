// Images are cut into tiles of 4x4 outputs. Transformed, a tile has 36 points, and the convolution
// is a separate product over the channels at each point. A chunk of tiles goes through the
// transform, the products and the transform back while it is in cache.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "cpu/conv/algorithms.hpp"
#include "cpu/conv/partial_sums.hpp"
#include "cpu/conv/winograd_transforms.hpp"
#include "cpu/matmul/multiplier.hpp"
#include "cpu/threads.hpp"

namespace abele::cpu {
namespace {

constexpr std::int64_t kernelSide = 3;
constexpr std::int64_t outputSide = 4;
constexpr std::int64_t inputSide = outputSide + kernelSide - 1;
constexpr std::int64_t taps = kernelSide * kernelSide;
constexpr std::int64_t points = inputSide * inputSide;

/// The same element of `side` by `side` planes, as a square.
template <class T>
Matrix<T> acrossPlanes(T* first, std::int64_t planeSize, std::int64_t side = inputSide) {
  return {first, side * planeSize, planeSize};
}

std::int64_t countTiles(const ConvGeometry& geometry) {
  return geometry.batch * ceilDiv(geometry.sweeps[0].positions, outputSide) *
         ceilDiv(geometry.sweeps[1].positions, outputSide);
}

std::vector<Sweep> outputField(std::vector<Sweep> sweeps) {
  for (Sweep& sweep : sweeps) sweep = {sweep.positions, sweep.positions};
  return sweeps;
}

/// Few tiles stay in the nearest cache, but large weights need many to repay fetching them.
std::int64_t tilesPerChunk(const ConvGeometry& geometry) {
  return std::clamp<std::int64_t>(geometry.inputs * geometry.outputs / 170, 12, 48);
}

/// The convolution whose forward pass, with flipped and transposed weights, is the input gradient.
ConvGeometry reversed(ConvGeometry geometry) {
  std::swap(geometry.inputs, geometry.outputs);
  for (Sweep& sweep : geometry.sweeps) {
    std::swap(sweep.field, sweep.positions);
    sweep.first = 1 - kernelSide - sweep.first;
  }
  return geometry;
}

/// Fetches a chunk's pixels, a share beside each product. The transforms alone would wait for
/// memory.
class Prefetcher {
 public:
  Prefetcher(const float* images, const Patches& tiles, std::int64_t chunk) {
    const auto [begin, end] = tiles.extent(tiles.chunk(std::min(chunk, tiles.chunks() - 1)));
    next_ = images + begin;
    end_ = images + end;
    share_ = ceilDiv(end - begin, points * line);
  }

  void step() {
    for (std::int64_t i = 0; i < share_ && next_ < end_; ++i, next_ += line)
      __builtin_prefetch(next_, 0, 2);
  }

 private:
  static constexpr std::int64_t line = 64 / sizeof(float);

  const float* next_;
  const float* end_;
  std::int64_t share_;
};

/// What all passes share. A plane holds one point of a chunk's tiles, as [tile, channel].
class Winograd : public Routine<float> {
 protected:
  Winograd(const ConvGeometry& geometry, std::int64_t tilesPerChunk, int threads)
      : geometry_(geometry),
        tilesPerChunk_(tilesPerChunk),
        threads_(threadsFor(
            points * multiplier_.cycles(countTiles(geometry), geometry.outputs, geometry.inputs),
            threads)),
        columns_(roundUp(geometry.outputs, multiplier_.lanes)),
        inputTiles_(tilesOf(geometry.sweeps, inputSide, geometry.inputs)),
        outputTiles_(tilesOf(outputField(geometry.sweeps), outputSide, geometry.outputs)),
        buffers_(reservePerThread(inputTiles_.bufferSize(), threads_)) {}

  Patches tilesOf(std::vector<Sweep> sweeps, std::int64_t side, std::int64_t channels) const {
    for (Sweep& sweep : sweeps) {
      sweep = {sweep.field, ceilDiv(sweep.positions, outputSide), side, outputSide, 1, sweep.first};
    }
    return {std::move(sweeps), geometry_.batch, channels, tilesPerChunk_, threads_};
  }

  std::int64_t mostTiles() const { return std::ssize(inputTiles_.windows()); }

  /// Transforms the tiles at `source` into planes whose rows are `rowStride` apart.
  static void spread(WinogradTransforms::Transform transform, const Patches& tiles,
                     std::int64_t side, const float* source, std::int64_t count, float* planes,
                     std::int64_t planeSize, std::int64_t rowStride) {
    const std::int64_t channels = tiles.taps()[1];
    for (std::int64_t tile = 0; tile < count; ++tile) {
      transform({source + tiles.windows()[tile], tiles.taps()[side], channels},
                acrossPlanes(planes + tile * rowStride, planeSize), channels, inputSide, inputSide);
    }
  }

  const Multiplier<float> multiplier_ = Multiplier<float>::best();
  const WinogradTransforms transforms_ = WinogradTransforms::best();
  const ConvGeometry geometry_;
  const std::int64_t tilesPerChunk_;
  const int threads_;
  /// The output channels, in whole vectors.
  const std::int64_t columns_;
  const Patches inputTiles_;
  const Patches outputTiles_;
  const Scratch buffers_;
};

class WinogradCorrelation final : public Winograd {
 public:
  /// With `transposed`, the weights are those of the reversed convolution.
  WinogradCorrelation(const ConvGeometry& geometry, bool transposed, int threads)
      : Winograd(geometry, tilesPerChunk(geometry), threads),
        transposed_(transposed),
        rowStride_(std::max(roundUp(geometry.inputs, multiplier_.lanes), columns_)),
        planeSize_(paddedStride(mostTiles() * rowStride_)),
        packedSize_(geometry.inputs * roundUp(geometry.outputs, multiplier_.width)),
        weightPlaneSize_(paddedStride(packedSize_)),
        tileRows_(offsetsOf({mostTiles()}, {rowStride_})),
        channels_(axisRange(0, geometry.inputs)),
        pixels_(
            offsetsOf({outputSide, outputSide}, {inputTiles_.taps()[inputSide], geometry.inputs})),
        directRows_(offsetsOf({outputSide * outputSide}, {columns_})),
        direct_(reservePerThread(outputSide * outputSide * columns_, threads_)),
        planes_(reservePerThread((points + 1) * planeSize_, threads_)) {
    if (geometry.keepsWeights) keepPacking(1, {transposed ? 1 : 0, points});
    packed_ = reservePacked(taps * weightPlaneSize_);
    weights_ = reservePacked(points * weightPlaneSize_);
  }

  void run(const Arguments<float>& arguments) const override {
    arguments.pack([&] { transformWeights(arguments); });
    balancedFor(inputTiles_.chunks(), threads_,
                [&](std::int64_t begin, std::int64_t end, int thread) {
                  for (std::int64_t i = begin; i < end; ++i) correlate(arguments, i, thread);
                });
  }

 private:
  /// Packs each tap's matrix first: the transform then keeps the panels' order.
  void transformWeights(const Arguments<float>& arguments) const {
    const std::int64_t inputs = geometry_.inputs;
    const std::int64_t outputs = geometry_.outputs;
    const std::int64_t width = multiplier_.width;
    const auto share = [&](std::int64_t begin, std::int64_t end, int) {
      float* const packed = arguments.buffer(packed_) + begin * width * inputs;
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        const float* const data =
            arguments.inputs[1] + (transposed_ ? taps - 1 - tap : tap) * inputs * outputs;
        const Matrix<const float> matrix{data, transposed_ ? 1 : outputs, transposed_ ? inputs : 1};
        multiplier_.pack(matrix.from(0, begin * width), inputs,
                         std::min(end * width, outputs) - begin * width,
                         {packed + tap * weightPlaneSize_, width, width * inputs});
      }
      transforms_.weights(
          acrossPlanes<const float>(packed, weightPlaneSize_, kernelSide),
          acrossPlanes(arguments.buffer(weights_) + begin * width * inputs, weightPlaneSize_),
          (end - begin) * width * inputs, inputSide, inputSide);
    };
    parallelFor(ceilDiv(outputs, width), threadsFor(points * packedSize_ / 2, threads_), share);
  }

  void correlate(const Arguments<float>& arguments, std::int64_t index, int thread) const {
    const Patches::Chunk chunk = inputTiles_.chunk(index);
    // Each product overwrites the plane that the one before it has read.
    float* const planes = arguments.buffer(planes_, thread);
    const float* const source =
        inputTiles_.load(arguments.inputs[0], chunk, arguments.buffer(buffers_, thread));
    spread(transforms_.input, inputTiles_, inputSide, source, chunk.windows, planes + planeSize_,
           planeSize_, rowStride_);
    Product<float> product{.rows = chunk.windows,
                           .columns = columns_,
                           .depth = geometry_.inputs,
                           .aRows = tileRows_.data(),
                           .aDepths = channels_.data(),
                           .b = {nullptr, multiplier_.width, multiplier_.width * geometry_.inputs},
                           .cRows = tileRows_.data()};
    Prefetcher nextInputs(arguments.inputs[0], inputTiles_, index + 1);
    Prefetcher outputs(arguments.output, outputTiles_, index);
    for (std::int64_t point = 0; point < points; ++point) {
      nextInputs.step();
      outputs.step();
      product.a = planes + (point + 1) * planeSize_;
      product.b.data = arguments.buffer(weights_) + point * weightPlaneSize_;
      product.c = planes + point * planeSize_;
      multiplier_.multiply(product);
    }

    const std::int64_t height = geometry_.sweeps[0].positions;
    const std::int64_t width = geometry_.sweeps[1].positions;
    const std::int64_t channels = geometry_.outputs;
    std::int64_t tile = 0;
    for (std::int64_t i = chunk.image; i < chunk.image + chunk.images; ++i) {
      const Matrix<float> image{arguments.output + i * height * width * channels, width * channels,
                                channels};
      for (std::int64_t row = chunk.row; row < chunk.row + chunk.rows; ++row) {
        const std::int64_t y = row * outputSide;
        for (std::int64_t x = 0; x < width; x += outputSide, ++tile) {
          const std::int64_t rows = std::min(outputSide, height - y);
          const std::int64_t columns = std::min(outputSide, width - x);
          if (!transforms_.output(acrossPlanes<const float>(planes + tile * rowStride_, planeSize_),
                                  image.from(y, x), channels, rows, columns)) {
            mend(image.from(y, x),
                 correlateDirectly(arguments, source + inputTiles_.windows()[tile], thread), rows,
                 columns);
          }
        }
      }
    }
  }

  /// One tile's outputs, by the direct method.
  Matrix<const float> correlateDirectly(const Arguments<float>& arguments, const float* tile,
                                        int thread) const {
    float* const outputs = arguments.buffer(direct_, thread);
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      multiplier_.multiply(
          {.rows = std::ssize(pixels_),
           .columns = columns_,
           .depth = geometry_.inputs,
           .a = tile + inputTiles_.taps()[tap / kernelSide * inputSide + tap % kernelSide],
           .aRows = pixels_.data(),
           .aDepths = channels_.data(),
           .b = {arguments.buffer(packed_) + tap * weightPlaneSize_, multiplier_.width,
                 multiplier_.width * geometry_.inputs},
           .c = outputs,
           .cRows = directRows_.data(),
           .accumulate = tap > 0});
    }
    return {outputs, outputSide * columns_, columns_};
  }

  /// Replaces the outputs that are not finite.
  void mend(Matrix<float> tile, Matrix<const float> direct, std::int64_t rows,
            std::int64_t columns) const {
    for (std::int64_t y = 0; y < rows; ++y) {
      for (std::int64_t x = 0; x < columns; ++x) {
        float* const pixel = tile.from(y, x).data;
        std::transform(pixel, pixel + geometry_.outputs, direct.from(y, x).data, pixel,
                       [](float fast, float plain) { return std::isfinite(fast) ? fast : plain; });
      }
    }
  }

  bool transposed_;
  std::int64_t rowStride_;
  std::int64_t planeSize_;
  std::int64_t packedSize_;
  std::int64_t weightPlaneSize_;
  Shape tileRows_, channels_, pixels_, directRows_;
  Scratch direct_, planes_, packed_, weights_;
};

/// Each thread sums the products of its own tiles, and transforms the sums back once.
class WinogradWeightGradient final : public Winograd {
 public:
  WinogradWeightGradient(const ConvGeometry& geometry, int threads)
      : Winograd(geometry, 2 * tilesPerChunk(geometry), threads),
        sums_(static_cast<int>(std::min<std::int64_t>(threads_, inputTiles_.chunks()))),

        inputPlaneSize_(paddedStride(mostTiles() * geometry.inputs)),
        gradientPlaneSize_(paddedStride(mostTiles() * columns_)),
        sumPlaneSize_(paddedStride(geometry.inputs * columns_)),
        channels_(axisRange(0, geometry.inputs)),
        tileRows_(offsetsOf({mostTiles()}, {geometry.inputs})),
        sumRows_(offsetsOf({geometry.inputs}, {columns_})),
        gradientBuffers_(reservePerThread(outputTiles_.bufferSize(), sums_)),
        inputPlanes_(reservePerThread(points * inputPlaneSize_, sums_)),
        gradientPlanes_(reservePerThread(points * gradientPlaneSize_, sums_)),
        sumPlanes_(reservePerThread(points * sumPlaneSize_, sums_)),
        partials_(reserve(taps * geometry.inputs * geometry.outputs, sums_ - 1)),
        direct_(planDirectWeightGradient<float>(geometry, threads)) {
    makeRoomFor(*direct_);
  }

  void run(const Arguments<float>& arguments) const override {
    const std::int64_t inputs = geometry_.inputs;
    const std::int64_t outputs = geometry_.outputs;
    std::atomic<bool> isSpoilt = false;
    parallelFor(inputTiles_.chunks(), sums_, [&](std::int64_t begin, std::int64_t end, int thread) {
      // No transform writes the columns that only fill up a vector.
      if (columns_ != outputs) {
        std::fill_n(arguments.buffer(gradientPlanes_, thread), points * gradientPlaneSize_, 0.0F);
      }
      for (std::int64_t i = begin; i < end; ++i) addChunk(arguments, i, i > begin, thread);

      const float* const sums = arguments.buffer(sumPlanes_, thread);
      float* const result =
          thread == 0 ? arguments.output : arguments.buffer(partials_, thread - 1);
      for (std::int64_t k = 0; k < inputs; ++k) {
        const bool isFinite = transforms_.weightGradient(
            acrossPlanes(sums + k * columns_, sumPlaneSize_),
            acrossPlanes(result + k * outputs, inputs * outputs, kernelSide), outputs, kernelSide,
            kernelSide);
        if (!isFinite) isSpoilt = true;
      }
    });
    if (isSpoilt) {
      direct_->run(arguments);
    } else {
      addPartialSums(arguments, partials_, sums_ - 1, taps * inputs * outputs, threads_);
    }
  }

 private:
  void addChunk(const Arguments<float>& arguments, std::int64_t index, bool accumulate,
                int thread) const {
    const Patches::Chunk chunk = inputTiles_.chunk(index);
    float* const inputs = arguments.buffer(inputPlanes_, thread);
    float* const gradients = arguments.buffer(gradientPlanes_, thread);
    spread(transforms_.input, inputTiles_, inputSide,
           inputTiles_.load(arguments.inputs[1], chunk, arguments.buffer(buffers_, thread)),
           chunk.windows, inputs, inputPlaneSize_, geometry_.inputs);
    spread(
        transforms_.outputGradient, outputTiles_, outputSide,
        outputTiles_.load(arguments.inputs[0], chunk, arguments.buffer(gradientBuffers_, thread)),
        chunk.windows, gradients, gradientPlaneSize_, columns_);
    Prefetcher nextGradients(arguments.inputs[0], outputTiles_, index + 1);
    Prefetcher nextInputs(arguments.inputs[1], inputTiles_, index + 1);
    for (std::int64_t point = 0; point < points; ++point) {
      nextGradients.step();
      nextInputs.step();
      multiplier_.multiply(
          {.rows = geometry_.inputs,
           .columns = columns_,
           .depth = chunk.windows,
           .a = inputs + point * inputPlaneSize_,
           .aRows = channels_.data(),
           .aDepths = tileRows_.data(),
           .b = {gradients + point * gradientPlaneSize_, columns_, multiplier_.width},
           .c = arguments.buffer(sumPlanes_, thread) + point * sumPlaneSize_,
           .cRows = sumRows_.data(),
           .accumulate = accumulate});
    }
  }

  int sums_;

  std::int64_t inputPlaneSize_;
  std::int64_t gradientPlaneSize_;
  std::int64_t sumPlaneSize_;
  Shape channels_, tileRows_, sumRows_;
  Scratch gradientBuffers_, inputPlanes_, gradientPlanes_, sumPlanes_, partials_;
  std::unique_ptr<Routine<float>> direct_;
};

}  // namespace

bool winogradPays(const ConvGeometry& geometry) {
  const auto isPlain = [](const Sweep& sweep) {
    return sweep.taps == kernelSide && sweep.stride == 1 && sweep.dilation == 1;
  };
  if (geometry.groups != 1 || geometry.sweeps.size() != 2 ||
      !std::ranges::all_of(geometry.sweeps, isPlain)) {
    return false;
  }
  // Sixteen channels fill the widest vector. The transformed weights, four times the size of the
  // weights, must be used often enough to repay making them, and must not outgrow the caches.
  const std::int64_t tiles = countTiles(geometry);
  const std::int64_t outputs = geometry.batch * elementCount(geometry.shapeOf(&Sweep::positions));
  const bool halvesProducts = 2 * tiles * points <= outputs * taps;
  return std::min(geometry.inputs, geometry.outputs) >= 16 && geometry.parts * tiles >= 48 &&
         halvesProducts && geometry.inputs * geometry.outputs <= 256 * 256;
}

std::unique_ptr<Routine<float>> planWinograd(program::Conv::Pass pass, const ConvGeometry& geometry,
                                             int threads) {
  using Pass = program::Conv::Pass;
  if (pass == Pass::WeightGradient)
    return std::make_unique<WinogradWeightGradient>(geometry, threads);
  const bool backward = pass == Pass::InputGradient;
  return std::make_unique<WinogradCorrelation>(backward ? reversed(geometry) : geometry, backward,
                                               threads);
}

}  // namespace abele::cpu
