#include <algorithm>
#include <array>
#include <memory>

#include "cpu/kernel.hpp"
#include "cpu/pool/windows.hpp"
#include "cpu/routine.hpp"
#include "cpu/simd.hpp"
#include "cpu/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/pool.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/map/small_floats-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace abele::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using program::Pool;

// Memory holds the vectors' own type, or the bits of halves for whole vectors of floats.
using HalfBits = std::uint16_t;

template <class D, class T>
HWY_INLINE auto load(D d, const T* from) {
  if constexpr (std::is_same_v<T, HalfBits>) {
    return maps::HWY_NAMESPACE::loadHalves(from);
  } else {
    return hn::LoadU(d, from);
  }
}

template <class D, class T>
HWY_INLINE void store(hn::Vec<D> value, D d, T* to) {
  if constexpr (std::is_same_v<T, HalfBits>) {
    maps::HWY_NAMESPACE::storeHalves(value, to);
  } else {
    hn::StoreU(value, d, to);
  }
}

// These take one vector of channels of one window, whose taps are not empty.

template <class D, class T, class Taps>
HWY_INLINE auto largest(D d, const T* input, Taps taps) {
  auto best = load(d, input + taps[0]);
  HWY_UNROLL(4)
  for (std::size_t i = 1, count = taps.size(); i < count; ++i) {
    const auto value = load(d, input + taps[i]);
    best = hn::IfThenElse(hn::Or(hn::Gt(value, best), hn::IsNaN(value)), value, best);
  }
  return best;
}

template <class D, class T, class Taps>
HWY_INLINE auto sum(D d, const T* input, Taps taps) {
  auto total = load(d, input + taps[0]);
  HWY_UNROLL(4)
  for (std::size_t i = 1, count = taps.size(); i < count; ++i)
    total = hn::Add(total, load(d, input + taps[i]));
  return total;
}

template <class D, class T>
HWY_INLINE void deposit(D d, hn::Vec<D> value, T* to, bool overwrite) {
  store(overwrite ? value : hn::Add(load(d, to), value), d, to);
}

/// A window with a NaN has that as its maximum.
template <class D, class T>
HWY_INLINE auto isMaximum(D d, const T* input, hn::Vec<D> maximum) {
  const auto value = load(d, input);
  return hn::Or(hn::Eq(value, maximum), hn::IsNaN(value));
}

template <class D, class T, class Taps>
HWY_INLINE void depositAtMaxima(D d, hn::Vec<D> gradient, hn::Vec<D> maximum, const T* input,
                                Taps taps, Pool::Ties ties, T* to, bool overwrite) {
  if (ties == Pool::Ties::Shared) {
    auto count = hn::Zero(d);
    for (const std::int64_t tap : taps) {
      count = hn::Add(count, hn::IfThenElseZero(isMaximum(d, input + tap, maximum), hn::Set(d, 1)));
    }
    gradient = hn::Div(gradient, count);
  }
  HWY_UNROLL(4)
  for (const std::int64_t tap : taps) {
    const auto chosen = isMaximum(d, input + tap, maximum);
    deposit(d, hn::IfThenElseZero(chosen, gradient), to + tap, overwrite);
    if (ties == Pool::Ties::First) gradient = hn::IfThenZeroElse(chosen, gradient);
  }
}

template <class T>
class PoolRoutine final : public Routine<T> {
 public:
  PoolRoutine(const Pool& pool, const Shape& input, const Shape& output, int threads)
      : pool_(pool),
        windows_(pool.window, input, output),
        batch_(input[0]),
        channels_(input.back()),
        imageSize_(elementCount(input) / batch_),
        threads_(threadsFor(elementCount(output) * elementCount(pool.window.kernel) / 4, threads)) {
  }

  void run(const Arguments<T>& arguments) const override {
    const std::int64_t count = std::ssize(windows_.all());
    if (pool_.gradient && !windows_.partitionImage()) {
      // Windows add to an image that starts as zeros, so one thread must have all of them.
      parallelFor(batch_, threads_, [&](std::int64_t begin, std::int64_t end, int) {
        for (std::int64_t image = begin; image < end; ++image) {
          std::fill_n(arguments.output + image * imageSize_, imageSize_, T{});
          runWindows(arguments, image * count, (image + 1) * count);
        }
      });
    } else {
      parallelFor(batch_ * count, threads_, [&](std::int64_t begin, std::int64_t end, int) {
        runWindows(arguments, begin, end);
      });
    }
  }

 private:
  using Lane = std::conditional_t<std::is_same_v<T, HalfBits>, float, T>;

  void runWindows(const Arguments<T>& arguments, std::int64_t begin, std::int64_t end) const {
    const T* const first = arguments.inputs[0];
    const T* const input = arguments.inputs[1];
    const T* const maxima = arguments.inputs[2];
    T* const output = arguments.output;
    const bool average = pool_.kind == Pool::Kind::Average;
    const bool overwrite = windows_.partitionImage();
    const Pool::Ties ties = pool_.ties;
    const auto scaled = [average](auto d, auto value, const auto& taps) HWY_ATTR {
      return average ? hn::Div(value, hn::Set(d, static_cast<Lane>(taps.size()))) : value;
    };

    if (!pool_.gradient && pool_.kind == Pool::Kind::Max) {
      forEachVector(begin, end, [=](auto d, auto at, auto origin, const auto& taps) HWY_ATTR {
        store(taps.empty() ? hn::Zero(d) : largest(d, first + origin, taps), d, output + at);
      });
    } else if (!pool_.gradient) {
      forEachVector(begin, end, [=](auto d, auto at, auto origin, const auto& taps) HWY_ATTR {
        store(taps.empty() ? hn::Zero(d) : scaled(d, sum(d, first + origin, taps), taps), d,
              output + at);
      });
    } else if (pool_.kind == Pool::Kind::Max) {
      forEachVector(begin, end, [=](auto d, auto at, auto origin, const auto& taps) HWY_ATTR {
        depositAtMaxima(d, load(d, first + at), load(d, maxima + at), input + origin, taps, ties,
                        output + origin, overwrite);
      });
    } else {
      forEachVector(begin, end, [=](auto d, auto at, auto origin, const auto& taps) HWY_ATTR {
        const auto share = scaled(d, load(d, first + at), taps);
        for (const std::int64_t tap : taps) deposit(d, share, output + origin + tap, overwrite);
      });
    }
  }

  /// Calls `visit(d, offset in the pooled tensor, offset in the images, taps)` on the channels of
  /// windows [begin, end) of the batch.
  template <class Visit>
  HWY_FLATTEN void forEachVector(std::int64_t begin, std::int64_t end, Visit visit) const {
    const hn::ScalableTag<Lane> d;
    const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
    const std::int64_t channels = channels_;
    const auto windows = windows_.all();
    std::int64_t image = begin / std::ssize(windows) * imageSize_;
    auto window = windows.begin() + begin % std::ssize(windows);
    for (std::int64_t at = begin * channels; at < end * channels; at += channels) {
      const std::int64_t origin = image + window->origin;
      const auto taps = window->taps;
      std::int64_t c = 0;
      if (taps.size() == 4) {
        // The commonest window. With its taps in registers, the loop keeps up with memory.
        const std::array four{taps[0], taps[1], taps[2], taps[3]};
        for (; c + lanes <= channels; c += lanes) visit(d, at + c, origin + c, four);
      }
      for (; c + lanes <= channels; c += lanes) visit(d, at + c, origin + c, taps);
      if constexpr (std::is_same_v<T, Lane>) {
        for (; c < channels; ++c) visit(hn::CappedTag<T, 1>(), at + c, origin + c, taps);
      }
      if (++window == windows.end()) {
        window = windows.begin();
        image += imageSize_;
      }
    }
  }

  Pool pool_;
  PoolWindows windows_;
  std::int64_t batch_;
  std::int64_t channels_;
  std::int64_t imageSize_;
  int threads_;
};

template <class T>
Planner<T> poolPlanner(const Pool& pool) {
  return [&pool](const Binding& binding) {
    const Shape& first = binding.inputs[0].shape;
    const Shape& result = binding.outputs[0].shape;
    return std::make_unique<PoolRoutine<T>>(pool, pool.gradient ? result : first,
                                            pool.gradient ? first : result, binding.threads);
  };
}

/// Pools halves where they lie, with no copy in float.
class HalfKernel final : public Kernel {
 public:
  HalfKernel(const Pool& pool, const Binding& binding)
      : routine_(poolPlanner<HalfBits>(pool)(binding)),
        arguments_{{binding.inputs[0].as<const HalfBits>()}, binding.outputs[0].as<HalfBits>()} {}

  void run(std::byte* /*workspace*/) override { routine_->run(arguments_); }

 private:
  std::unique_ptr<Routine<HalfBits>> routine_;
  Arguments<HalfBits> arguments_;
};

std::unique_ptr<Kernel> bindPool(const Pool& pool, const Binding& binding) {
  // A gradient may be a sum over windows, which must be rounded only once.
  const Operand& output = binding.outputs[0];
  if (output.type == DataType::FLOAT16 && !pool.gradient &&
      output.shape.back() % maps::HWY_NAMESPACE::lanes == 0) {
    return std::make_unique<HalfKernel>(pool, binding);
  }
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
