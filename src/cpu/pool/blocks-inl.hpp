// The arithmetic of pooling, on a few vectors of channels at one pixel.

// Compiled once for each instruction set, which is what this guard allows.
#if defined(ABELE_CPU_POOL_BLOCKS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ABELE_CPU_POOL_BLOCKS_INL
#undef ABELE_CPU_POOL_BLOCKS_INL
#else
#define ABELE_CPU_POOL_BLOCKS_INL
#endif

#include <span>
#include <type_traits>

#include "cpu/map/small_floats-inl.hpp"
#include "program/operations.hpp"

HWY_BEFORE_NAMESPACE();
namespace abele::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Memory holds the vectors' own type, or the bits of halves for whole vectors of floats.
using HalfBits = std::uint16_t;
template <class T>
using LaneOf = std::conditional_t<std::is_same_v<T, HalfBits>, float, T>;

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)
// F16C's instructions alone. Making each NaN plain, as a Map does, would cost more than pooling.
constexpr hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> halfTag;

HWY_INLINE auto loadHalves(const HalfBits* from) {
  return hn::PromoteTo(hn::ScalableTag<float>(),
                       hn::LoadU(halfTag, reinterpret_cast<const hwy::float16_t*>(from)));
}

HWY_INLINE void storeHalves(hn::Vec<hn::ScalableTag<float>> values, HalfBits* to) {
  hn::StoreU(hn::DemoteTo(halfTag, values), halfTag, reinterpret_cast<hwy::float16_t*>(to));
}
#else
using maps::HWY_NAMESPACE::loadHalves;
using maps::HWY_NAMESPACE::storeHalves;
#endif

using Taps = std::span<const std::int64_t>;

/// The operands of one image's gradient. Only Max has `input` and `maxima`.
template <class T>
struct Gradient {
  program::Pool::Kind kind;
  program::Pool::Ties ties;
  const T* ofPooled;
  const T* input;
  const T* maxima;
  T* ofInput;
};

/// What each window gives to the elements that it chooses, laid out as the pooled image.
template <class Lane>
struct Offers {
  Lane* amounts;
  /// For Ties::First, the bits of an integer: the offset of the chosen element's block.
  Lane* winners;
};

/// Vectors side by side, so that a pass over the taps has independent work to do. `Each` numbers
/// them, since -O2 does not unroll a loop and would then keep them in memory.
template <class T, class D, int... Each>
class Block {
  using Lane = LaneOf<T>;
  using Vector = hn::Vec<D>;
  using Kind = program::Pool::Kind;
  using Ties = program::Pool::Ties;
  static constexpr std::int64_t lanes = hn::MaxLanes(D());

 public:
  static constexpr std::int64_t channels = sizeof...(Each) * lanes;

  static HWY_INLINE void pool(Kind kind, const T* input, Taps taps, T* output) {
    if (taps.empty()) return store(all(0), output);
    if (kind == Kind::Max) return store(largest(input, taps), output);
    Vectors sums = load(input);
    for (const std::int64_t tap : taps.subspan(1)) sums = sum(sums, load(input + tap));
    store(kind == Kind::Average ? quotient(sums, all(taps.size())) : sums, output);
  }

  // For the gradient, `at` and `origin` are offsets: of this pixel, and of its first tap.

  /// Writes the gradient of a window's elements, which are in no other window.
  static HWY_INLINE void spread(const Gradient<T>& g, std::int64_t at, std::int64_t origin,
                                Taps taps) {
    Vectors amounts = amountsOf(g, at, origin, taps);
    if (g.kind != Kind::Max) {
      for (const std::int64_t tap : taps) store(amounts, g.ofInput + origin + tap);
      return;
    }
    const Vectors maxima = load(g.maxima + at);
    for (const std::int64_t tap : taps) {
      const Vectors given = atMaxima(load(g.input + origin + tap), maxima, amounts);
      store(given, g.ofInput + origin + tap);
      if (g.ties == Ties::First) amounts = {hn::Xor(amounts.at[Each], given.at[Each])...};
    }
  }

  /// Works out a window's part of the Offers.
  static HWY_INLINE void offer(const Gradient<T>& g, std::int64_t at, std::int64_t origin,
                               Taps taps, const Offers<Lane>& offers) {
    store(amountsOf(g, at, origin, taps), offers.amounts + at);
    if (g.kind != Kind::Max || g.ties != Ties::First) return;
    const Vectors maxima = load(g.maxima + at);
    Vectors winners = all(hn::BitCast(D(), integer(-1)));
    for (std::size_t tap = taps.size(); tap-- > 0;) {
      const Vectors x = load(g.input + origin + taps[tap]);
      const Vector place = hn::BitCast(D(), integer(origin + taps[tap]));
      winners = {
          hn::IfThenElse(isMaximum(x.at[Each], maxima.at[Each]), place, winners.at[Each])...};
    }
    store(winners, offers.winners + at);
  }

  /// Writes the gradient of a pixel of the input. The taps are the windows over it.
  static HWY_INLINE void collect(const Gradient<T>& g, std::int64_t at, std::int64_t origin,
                                 Taps taps, const Offers<Lane>& offers) {
    Vectors sums = all(0);
    const Lane* const amounts = offers.amounts + origin;
    if (g.kind != Kind::Max) {
      for (const std::int64_t tap : taps) sums = sum(sums, load(amounts + tap));
    } else if (g.ties == Ties::First) {
      for (const std::int64_t tap : taps) {
        const Vectors winners = load(offers.winners + origin + tap);
        const Vectors offered = load(amounts + tap);
        sums = sum(sums, {hn::IfThenElseZero(holds(winners.at[Each], at), offered.at[Each])...});
      }
    } else {
      const Vectors x = load(g.input + at);
      for (const std::int64_t tap : taps)
        sums = sum(sums, atMaxima(x, load(g.maxima + origin + tap), load(amounts + tap)));
    }
    store(sums, g.ofInput + at);
  }

 private:
  struct Vectors {
    Vector at[sizeof...(Each)];
  };

  static HWY_INLINE Vectors load(const Lane* from) {
    return {hn::LoadU(D(), from + Each * lanes)...};
  }
  static HWY_INLINE Vectors load(const HalfBits* from) {
    return {loadHalves(from + Each * lanes)...};
  }

  static HWY_INLINE void store(const Vectors& values, Lane* to) {
    (hn::StoreU(values.at[Each], D(), to + Each * lanes), ...);
  }
  static HWY_INLINE void store(const Vectors& values, HalfBits* to) {
    (storeHalves(values.at[Each], to + Each * lanes), ...);
  }

  static HWY_INLINE Vectors all(Vector value) { return {(void(Each), value)...}; }
  static HWY_INLINE Vectors all(std::int64_t number) {
    return all(hn::Set(D(), static_cast<Lane>(number)));
  }

  static HWY_INLINE auto integer(std::int64_t number) {
    return hn::Set(hn::RebindToSigned<D>(), static_cast<hwy::MakeSigned<Lane>>(number));
  }

  static HWY_INLINE auto holds(Vector bits, std::int64_t number) {
    return hn::RebindMask(D(), hn::Eq(hn::BitCast(hn::RebindToSigned<D>(), bits), integer(number)));
  }

  static HWY_INLINE Vectors sum(const Vectors& a, const Vectors& b) {
    return {hn::Add(a.at[Each], b.at[Each])...};
  }
  static HWY_INLINE Vectors quotient(const Vectors& a, const Vectors& b) {
    return {hn::Div(a.at[Each], b.at[Each])...};
  }

  /// A window with a NaN has that as its maximum.
  static HWY_INLINE auto isMaximum(Vector value, Vector maximum) {
    return hn::Or(hn::Eq(value, maximum), hn::IsNaN(value));
  }

  static HWY_INLINE Vectors atMaxima(const Vectors& x, const Vectors& maxima,
                                     const Vectors& amounts) {
    return {hn::IfThenElseZero(isMaximum(x.at[Each], maxima.at[Each]), amounts.at[Each])...};
  }

  static HWY_INLINE Vectors largest(const T* input, Taps taps) {
    // Max may drop a NaN. A sum keeps it, and costs less than testing each value.
    Vectors best = load(input);
    Vectors sums = best;
    for (const std::int64_t tap : taps.subspan(1)) {
      const Vectors x = load(input + tap);
      best = {hn::Max(best.at[Each], x.at[Each])...};
      sums = sum(sums, x);
    }
    Vector total = sums.at[0];
    ((total = Each == 0 ? total : hn::Add(total, sums.at[Each])), ...);
    if (hn::AllFalse(D(), hn::IsNaN(total))) [[likely]]
      return best;
    for (const std::int64_t tap : taps) {
      const Vectors x = load(input + tap);
      best = {hn::IfThenElse(hn::IsNaN(x.at[Each]), x.at[Each], best.at[Each])...};
    }
    return best;
  }

  /// What a window gives to each element that it chooses.
  static HWY_INLINE Vectors amountsOf(const Gradient<T>& g, std::int64_t at, std::int64_t origin,
                                      Taps taps) {
    const Vectors whole = load(g.ofPooled + at);
    if (g.kind == Kind::Average) return quotient(whole, all(taps.size()));
    if (g.kind == Kind::Sum || g.ties != Ties::Shared) return whole;
    const Vectors maxima = load(g.maxima + at);
    Vectors ties = all(0);
    for (const std::int64_t tap : taps)
      ties = sum(ties, atMaxima(load(g.input + origin + tap), maxima, all(1)));
    return quotient(whole, ties);
  }
};

}  // namespace abele::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
