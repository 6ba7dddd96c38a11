#include <algorithm>
#include <memory>
#include <utility>

#include "cpu/kernel.hpp"
#include "cpu/pool/windows.hpp"
#include "cpu/routine.hpp"
#include "cpu/simd.hpp"
#include "cpu/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/pool.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/pool/blocks-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace abele::cpu::HWY_NAMESPACE {
namespace {

using program::Pool;

/// Calls `visit(block, first channel)` on the widest blocks that fit.
template <class T, class Visit>
HWY_INLINE void forEachBlock(std::int64_t channels, const Visit& visit) {
  using Wide = Block<T, hn::ScalableTag<LaneOf<T>>, 0, 1, 2, 3>;
  using Narrow = Block<T, hn::ScalableTag<LaneOf<T>>, 0>;
  std::int64_t c = 0;
  for (; c + Wide::channels <= channels; c += Wide::channels) visit(Wide(), c);
  if (channels >= Narrow::channels) {
    // The last may do some channels again, which is harmless: no block reads what it writes.
    for (; c < channels; c += Narrow::channels)
      visit(Narrow(), std::min(c, channels - Narrow::channels));
  } else if constexpr (std::is_same_v<T, LaneOf<T>>) {
    for (; c < channels; ++c) visit(Block<T, hn::CappedTag<T, 1>, 0>(), c);
  }
}

/// Calls `visit(block, the pixel's offset, its first tap's offset, taps)` for pixels [begin, end).
template <class T, class Visit>
HWY_FLATTEN HWY_NOINLINE void forEachPixel(const PoolWindows& windows, std::int64_t channels,
                                           std::int64_t begin, std::int64_t end,
                                           const Visit& given) {
  // A copy that no store can reach stays in registers.
  const Visit visit = given;
  std::int64_t at = begin * channels;
  for (const PoolWindows::Window window : windows.all().subspan(begin, end - begin)) {
    forEachBlock<T>(channels, [&](auto block, std::int64_t c) HWY_ATTR {
      visit(block, at + c, window.origin + c, window.taps);
    });
    at += channels;
  }
}

/// What both routines know. Offsets count elements.
template <class T>
class PoolRoutine : public Routine<T> {
 protected:
  PoolRoutine(const Pool& pool, const Shape& input, const Shape& pooled, int threads)
      : pool_(pool),
        windows_(PoolWindows::under(pool.window, input, pooled)),
        batch_(input[0]),
        channels_(input.back()),
        imageSize_(elementCount(input) / batch_),
        pooledSize_(elementCount(pooled) / batch_),
        threads_(threadsFor(elementCount(pooled) * elementCount(pool.window.kernel) / 4, threads)) {
  }

  /// Shares out `count` pixels of each image, as `visit(image, begin, end, thread)`.
  template <class Visit>
  void forEachStretch(std::int64_t count, const Visit& visit) const {
    parallelFor(batch_ * count, threads_, [&](std::int64_t begin, std::int64_t end, int thread) {
      for (std::int64_t image = begin / count; image * count < end; ++image) {
        visit(image, std::max<std::int64_t>(begin - image * count, 0),
              std::min(end - image * count, count), thread);
      }
    });
  }

  /// One image's operands of the gradient.
  Gradient<T> gradientOf(const Arguments<T>& arguments, std::int64_t image) const {
    const bool isMax = pool_.kind == Pool::Kind::Max;
    return {.kind = pool_.kind,
            .ties = pool_.ties,
            .ofPooled = arguments.inputs[0] + image * pooledSize_,
            .input = isMax ? arguments.inputs[1] + image * imageSize_ : nullptr,
            .maxima = isMax ? arguments.inputs[2] + image * pooledSize_ : nullptr,
            .ofInput = arguments.output + image * imageSize_};
  }

  Pool pool_;
  PoolWindows windows_;
  std::int64_t batch_;
  std::int64_t channels_;
  std::int64_t imageSize_;
  std::int64_t pooledSize_;
  int threads_;
};

/// Goes window by window: the forward pass, and the gradient where the windows tile the input.
template <class T>
class ByWindow final : public PoolRoutine<T> {
 public:
  ByWindow(const Pool& pool, const Shape& input, const Shape& pooled, int threads)
      : PoolRoutine<T>(pool, input, pooled, threads) {}

  void run(const Arguments<T>& arguments) const override {
    this->forEachStretch(std::ssize(this->windows_.all()),
                         [&](std::int64_t image, std::int64_t begin, std::int64_t end, int) {
                           runStretch(arguments, image, begin, end);
                         });
  }

 private:
  void runStretch(const Arguments<T>& arguments, std::int64_t image, std::int64_t begin,
                  std::int64_t end) const {
    if (this->pool_.gradient) {
      const Gradient<T> gradient = this->gradientOf(arguments, image);
      forEachPixel<T>(this->windows_, this->channels_, begin, end,
                      [=](auto block, auto at, auto origin, Taps taps)
                          HWY_ATTR { block.spread(gradient, at, origin, taps); });
      return;
    }
    const Pool::Kind kind = this->pool_.kind;
    const T* const input = arguments.inputs[0] + image * this->imageSize_;
    T* const output = arguments.output + image * this->pooledSize_;
    forEachPixel<T>(this->windows_, this->channels_, begin, end,
                    [=](auto block, auto at, auto origin, Taps taps)
                        HWY_ATTR { block.pool(kind, input + origin, taps, output + at); });
  }
};

/// The gradient for any windows. Each pixel of the input adds up what the windows over it give, so
/// it is written and rounded once, and threads can share an image.
template <class T>
class ByPixel final : public PoolRoutine<T> {
 public:
  ByPixel(const Pool& pool, const Shape& input, const Shape& pooled, int threads)
      : PoolRoutine<T>(pool, input, pooled, threads),
        covers_(PoolWindows::over(pool.window, input, pooled)),
        offers_(this->reserve(2 * this->pooledSize_ * elementsPerLane, this->threads_)) {}

  void run(const Arguments<T>& arguments) const override {
    this->forEachStretch(std::ssize(covers_.all()), [&](std::int64_t image, std::int64_t begin,
                                                        std::int64_t end, int thread) {
      runStretch(this->gradientOf(arguments, image),
                 reinterpret_cast<Lane*>(arguments.buffer(offers_, thread)), begin, end);
    });
  }

 private:
  using Lane = LaneOf<T>;
  static constexpr std::int64_t elementsPerLane = std::is_same_v<T, Lane> ? 1 : 2;

  /// The windows over pixels [begin, end) all lie in this range, which may be empty.
  std::pair<std::int64_t, std::int64_t> windowsOver(std::int64_t begin, std::int64_t end) const {
    std::int64_t lowest = this->pooledSize_;
    std::int64_t highest = 0;
    for (const auto& [origin, taps] : covers_.all().subspan(begin, end - begin)) {
      if (taps.empty()) continue;
      lowest = std::min(lowest, origin);
      highest = std::max(highest, origin + taps.back());
    }
    return {lowest / this->channels_, highest / this->channels_ + 1};
  }

  void runStretch(const Gradient<T>& gradient, Lane* scratch, std::int64_t begin,
                  std::int64_t end) const {
    const std::int64_t channels = this->channels_;
    const Offers<Lane> offers{scratch, scratch + this->pooledSize_};
    const auto offer = [=](auto block, auto at, auto origin, Taps taps)
                           HWY_ATTR { block.offer(gradient, at, origin, taps, offers); };
    const auto collect = [=](auto block, auto at, auto origin, Taps taps)
                             HWY_ATTR { block.collect(gradient, at, origin, taps, offers); };
    // Offers are made just before a few pixels need them, so that they are still in the cache.
    const std::int64_t few = ceilDiv(4096, channels);
    std::int64_t made = windowsOver(begin, end).first;
    for (std::int64_t first = begin; first < end; first += few) {
      const std::int64_t last = std::min(first + few, end);
      const std::int64_t needed = std::max(made, windowsOver(first, last).second);
      forEachPixel<T>(this->windows_, channels, std::exchange(made, needed), needed, offer);
      forEachPixel<T>(covers_, channels, first, last, collect);
    }
  }

  PoolWindows covers_;
  Scratch offers_;
};

template <class T>
Planner<T> poolPlanner(const Pool& pool) {
  return [&pool](const Binding& binding) -> std::unique_ptr<Routine<T>> {
    const Shape& input = (pool.gradient ? binding.outputs : binding.inputs)[0].shape;
    const Shape& pooled = (pool.gradient ? binding.inputs : binding.outputs)[0].shape;
    if (pool.gradient && !windowsTile(pool.window, input, pooled))
      return std::make_unique<ByPixel<T>>(pool, input, pooled, binding.threads);
    return std::make_unique<ByWindow<T>>(pool, input, pooled, binding.threads);
  };
}

/// Pools halves where they lie, with no copy in float. It needs a whole vector of channels.
class HalfKernel final : public Kernel {
 public:
  HalfKernel(const Pool& pool, const Binding& binding)
      : routine_(poolPlanner<HalfBits>(pool)(binding)), inputs_(binding.inputs.size()) {
    for (std::size_t i = 0; i < inputs_; ++i)
      bound_.inputs[i] = binding.inputs[i].as<const HalfBits>();
    bound_.output = binding.outputs[0].as<HalfBits>();
  }

  WorkspaceSize workspaceSize() const override { return routine_->workspaceSize(); }

  void run(const Workspace& workspace) override { routine_->run(bound_.in(workspace, inputs_)); }

 private:
  std::unique_ptr<Routine<HalfBits>> routine_;
  std::size_t inputs_;
  Arguments<HalfBits> bound_;
};

std::unique_ptr<Kernel> bindPool(const Pool& pool, const Binding& binding) {
  const Operand& output = binding.outputs[0];
  if (output.type == DataType::FLOAT16 && output.shape.back() >= maps::HWY_NAMESPACE::lanes)
    return std::make_unique<HalfKernel>(pool, binding);
  return bindRoutine(binding, poolPlanner<float>(pool), poolPlanner<double>(pool));
}

}  // namespace
}  // namespace abele::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace abele::cpu {

HWY_EXPORT(bindPool);

std::unique_ptr<Kernel> makeKernel(const program::Pool& pool, const Binding& binding) {
  return HWY_DYNAMIC_DISPATCH(bindPool)(pool, binding);
}

}  // namespace abele::cpu
#endif
