// The routines that run on vector instructions.

// Without this GCC finishes the work on one vector before it starts the next, and the CPU cannot
// look far enough ahead to overlap them.
#ifndef __clang__
#pragma GCC optimize("schedule-insns", "sched-pressure")
#endif

#include "core/error.hpp"
#include "cpu/map/routines.hpp"
#include "cpu/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/map/vector_routines.cpp"
#include <hwy/foreach_target.h>

#include "cpu/map/links-inl.hpp"
#include "cpu/map/small_floats-inl.hpp"
#include "cpu/map/vector_math-inl.hpp"
#include "cpu/map/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace abele::cpu::maps::HWY_NAMESPACE {
namespace {

using program::Opcode;
using program::Reducer;

static_assert(granule % lanes == 0);

// Reductions also combine narrower vectors than Floats, so these four are templates.
template <class V>
HWY_INLINE V add(V a, V b) {
  return hn::Add(a, b);
}
template <class V>
HWY_INLINE V multiply(V a, V b) {
  return hn::Mul(a, b);
}
// Either choice is b if one of the two is a NaN. All ones are a NaN too.
constexpr bool choosesLikeX86 = HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4;
template <class V>
HWY_INLINE V smaller(V a, V b) {
  const V choice = choosesLikeX86 ? hn::Min(a, b) : hn::IfThenElse(hn::Lt(a, b), a, b);
  return hn::Or(choice, hn::VecFromMask(hn::DFromV<V>(), hn::IsNaN(a)));
}
template <class V>
HWY_INLINE V larger(V a, V b) {
  const V choice = choosesLikeX86 ? hn::Max(a, b) : hn::IfThenElse(hn::Gt(a, b), a, b);
  return hn::Or(choice, hn::VecFromMask(hn::DFromV<V>(), hn::IsNaN(a)));
}

HWY_INLINE Floats same(Floats x) { return x; }
HWY_INLINE Floats magnitude(Floats x) { return hn::Abs(x); }
HWY_INLINE Floats negated(Floats x) { return hn::Neg(x); }
HWY_INLINE Floats subtract(Floats a, Floats b) { return hn::Sub(a, b); }
HWY_INLINE Floats divide(Floats a, Floats b) { return hn::Div(a, b); }
HWY_INLINE Floats squareRoot(Floats x) { return hn::Sqrt(x); }
HWY_INLINE Floats sign(Floats x) {
  return hn::IfThenElse(hn::Gt(hn::Abs(x), floats(0)), hn::CopySignToAbs(floats(1), x), x);
}

HWY_INLINE Condition equal(Floats a, Floats b) { return hn::Eq(a, b); }
// Highway's Ne is false for NaN on some targets.
HWY_INLINE Condition notEqual(Floats a, Floats b) { return hn::Not(hn::Eq(a, b)); }
HWY_INLINE Condition less(Floats a, Floats b) { return hn::Lt(a, b); }
HWY_INLINE Condition lessEqual(Floats a, Floats b) { return hn::Le(a, b); }

template <auto compare>
HWY_INLINE Floats truthOf(Floats a, Floats b) {
  return hn::IfThenElseZero(compare(a, b), floats(1));
}
HWY_INLINE Floats isNonZero(Floats x) { return truthOf<notEqual>(x, floats(0)); }
HWY_INLINE Floats isFalse(Floats a) { return hn::Xor(a, floats(1)); }
HWY_INLINE Floats both(Floats a, Floats b) { return hn::And(a, b); }
HWY_INLINE Floats either(Floats a, Floats b) { return hn::Or(a, b); }
HWY_INLINE Floats exactlyOne(Floats a, Floats b) { return hn::Xor(a, b); }

HWY_INLINE Floats select(Floats condition, Floats yes, Floats no) {
  return hn::IfThenElse(equal(condition, floats(0)), no, yes);
}
HWY_INLINE Floats keepIf(Floats yes, Floats condition, Floats no) {
  return select(condition, yes, no);
}
HWY_INLINE Floats keepUnless(Floats no, Floats condition, Floats yes) {
  return select(condition, yes, no);
}

Routine floatOperation(Opcode opcode) {
  switch (opcode) {
    case Opcode::Abs: return unary<magnitude>();
    case Opcode::Negate: return unary<negated>();
    case Opcode::Sign: return unary<sign>();
    case Opcode::Add: return commutative<add>();
    case Opcode::Subtract: return binary<subtract>();
    case Opcode::Multiply: return commutative<multiply>();
    case Opcode::Divide: return binary<divide>(8);
    case Opcode::Min: return binary<smaller>();
    case Opcode::Max: return binary<larger>();
    case Opcode::Sqrt: return unary<squareRoot>(10);
    case Opcode::Exp: return unary<exponential>(16);
    case Opcode::Expm1: return unary<exponentialLessOne>(16);
    case Opcode::Log: return unary<logarithm>(24);
    case Opcode::Log1p: return unary<logarithmOfOnePlus>(28);
    case Opcode::Tanh: return unary<hyperbolicTangent>(24);
    case Opcode::Sigmoid: return unary<logistic>(24);
    case Opcode::Erf: return unary<errorFunction>(40);
    case Opcode::Erfc: return unary<complementaryErrorFunction>(32);
    case Opcode::Equal: return commutative<truthOf<equal>>();
    case Opcode::NotEqual: return commutative<truthOf<notEqual>>();
    case Opcode::Less: return binary<truthOf<less>>();
    case Opcode::LessEqual: return binary<truthOf<lessEqual>>();
    case Opcode::Not: return unary<isFalse>();
    case Opcode::And: return commutative<both>();
    case Opcode::Or: return commutative<either>();
    case Opcode::Xor: return commutative<exactlyOne>();
    case Opcode::Select:
      return {.cycles = 2,
              .links = {ternaryLink<select>(), ternaryLink<keepIf>(), ternaryLink<keepUnless>()}};
    default: return {};
  }
}

/// Masks and one-hot rows compare indices. The compiler vectorises a loop of a fixed length itself.
template <Opcode opcode>
void compareIntegers(std::byte* out, const Source* in, std::int64_t count) {
  const Source left = in[0];
  const Source right = in[1];
  for (std::int64_t i = 0; i < count; i += granule) {
    const auto* a = left.at<std::int64_t>(i);
    const auto* b = right.at<std::int64_t>(i);
    float* truth = reinterpret_cast<float*>(out) + i;
    for (std::int64_t j = 0; j < granule; ++j) {
      const bool holds = opcode == Opcode::Equal      ? a[j] == b[j]
                         : opcode == Opcode::NotEqual ? a[j] != b[j]
                         : opcode == Opcode::Less     ? a[j] < b[j]
                                                      : a[j] <= b[j];
      truth[j] = holds ? 1.0F : 0.0F;
    }
  }
}

using WordTag = hn::ScalableTag<std::uint64_t>;
using Words = hn::Vec<WordTag>;

/// The whole product of each lane's low 32 bits and the factor.
HWY_INLINE Words wideProduct(Words words, std::uint32_t factor) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(WordTag(), (hn::GetLane(words) & 0xffffffff) * factor);
#else
  const hn::Repartition<std::uint32_t, WordTag> halves;
  return hn::MulEven(hn::BitCast(halves, words), hn::Set(halves, factor));
#endif
}

/// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). The counter's upper two words are zero.
/// Each word is the low half of a lane, and the high half means nothing.
void philox(std::byte* out, const Source* in, std::int64_t count) {
  constexpr WordTag tag;
  for (std::int64_t i = 0; i < count; i += hn::MaxLanes(tag)) {
    Words key0 = hn::LoadU(tag, in[0].at<std::uint64_t>(i));
    Words key1 = hn::ShiftRight<32>(key0);
    Words word0 = hn::LoadU(tag, in[1].at<std::uint64_t>(i));
    Words word1 = hn::ShiftRight<32>(word0);
    Words word2 = hn::Zero(tag);
    Words word3 = hn::Zero(tag);
#pragma GCC unroll 10
    for (int round = 0; round < 10; ++round) {
      const Words first = wideProduct(word0, 0xD2511F53);
      const Words second = wideProduct(word2, 0xCD9E8D57);
      word0 = hn::Xor(hn::ShiftRight<32>(second), hn::Xor(word1, key0));
      word2 = hn::Xor(hn::ShiftRight<32>(first), hn::Xor(word3, key1));
      word1 = second;
      word3 = first;
      key0 = hn::Add(key0, hn::Set(tag, 0x9E3779B9));
      key1 = hn::Add(key1, hn::Set(tag, 0xBB67AE85));
    }
    const Words bits = hn::Or(hn::ShiftLeft<32>(word1), hn::And(word0, hn::Set(tag, 0xffffffff)));
    hn::StoreU(bits, tag, reinterpret_cast<std::uint64_t*>(out) + i);
  }
}

Routine operation(Opcode opcode, DataType type) {
  if (computedAs(type) == DataType::FLOAT) return floatOperation(opcode);
  if (opcode == Opcode::Random) return {philox, 150};
  if (computedAs(type) != DataType::INT64) return {};
  switch (opcode) {
    case Opcode::Equal: return {compareIntegers<Opcode::Equal>, 6};
    case Opcode::NotEqual: return {compareIntegers<Opcode::NotEqual>, 6};
    case Opcode::Less: return {compareIntegers<Opcode::Less>, 6};
    case Opcode::LessEqual: return {compareIntegers<Opcode::LessEqual>, 6};
    default: return {};
  }
}

HWY_INLINE Floats fromBool(Ints byte) { return hn::ConvertTo(floatTag, hn::Min(byte, ints(1))); }
HWY_INLINE Ints toBool(Floats x) { return choose(equal(x, floats(0)), ints(0), ints(1)); }

template <class Bits, Floats (*load)(const Bits*)>
void widen(std::byte* out, const Source* in, std::int64_t count) {
  const Source source = in[0];
  for (std::int64_t i = 0; i < count; i += lanes) {
    hn::StoreU(load(source.at<Bits>(i)), floatTag, reinterpret_cast<float*>(out) + i);
  }
}

template <class Bits, void (*store)(Floats, Bits*)>
void narrow(std::byte* out, const Source* in, std::int64_t count) {
  const Source source = in[0];
  for (std::int64_t i = 0; i < count; i += lanes) {
    store(hn::LoadU(floatTag, source.at<float>(i)), reinterpret_cast<Bits*>(out) + i);
  }
}

Routine rounding(DataType type) {
  if (type == DataType::BOOL) return unary<isNonZero>();
  return type == DataType::FLOAT16 ? unary<roundedToHalf>(4) : unary<roundedToBFloat16>(6);
}

using std::uint16_t;
using std::uint8_t;

template <class Bits, Floats (*load)(const Bits*)>
Routine wideningBy() {
  return {widen<Bits, load>, 2, {loadLink<Bits, load>()}, Routine::Role::Load};
}

template <class Bits, void (*store)(Floats, Bits*)>
Routine narrowingBy(int cycles) {
  return {narrow<Bits, store>, cycles, {storeLink<Bits, store>()}, Routine::Role::Store};
}

Routine widening(DataType type) {
  if (type == DataType::BOOL) return wideningBy<uint8_t, loadAs<uint8_t, fromBool>>();
  if (type == DataType::BFLOAT16) return wideningBy<uint16_t, loadAs<uint16_t, fromBFloat16>>();
  return wideningBy<uint16_t, loadHalves>();
}

Routine narrowing(DataType type) {
  if (type == DataType::BOOL) return narrowingBy<uint8_t, storeAs<uint8_t, toBool>>(4);
  if (type == DataType::BFLOAT16) return narrowingBy<uint16_t, storeAs<uint16_t, toBFloat16>>(7);
  return narrowingBy<uint16_t, storeHalves>(3);
}

template <Reducer reducer>
struct Reduction {
  static constexpr hn::CappedTag<float, 1> oneLane{};

  template <class V>
  static HWY_INLINE V combine(V a, V b) {
    if constexpr (reducer == Reducer::Add) return add(a, b);
    if constexpr (reducer == Reducer::Multiply) return multiply(a, b);
    return reducer == Reducer::Min ? smaller(a, b) : larger(a, b);
  }

  template <class Tag>
  static HWY_INLINE auto acrossLanes(Tag tag, hn::Vec<Tag> values) {
    if constexpr (hn::MaxLanes(tag) == 1) {
      return values;
    } else {
      const hn::Half<Tag> half;
      return acrossLanes(half, combine(LowerHalf(half, values), UpperHalf(half, values)));
    }
  }

  /// Combines `count` vectors that lie `stride` apart, in four chains that the CPU can overlap.
  template <class Tag>
  static HWY_INLINE auto down(Tag tag, const float* values, std::int64_t count,
                              std::int64_t stride) {
    auto total = hn::LoadU(tag, values);
    std::int64_t i = 1;
    if (count >= 4) {
      auto second = hn::LoadU(tag, values + stride);
      auto third = hn::LoadU(tag, values + 2 * stride);
      auto fourth = hn::LoadU(tag, values + 3 * stride);
      for (i = 4; i + 4 <= count; i += 4) {
        total = combine(total, hn::LoadU(tag, values + i * stride));
        second = combine(second, hn::LoadU(tag, values + (i + 1) * stride));
        third = combine(third, hn::LoadU(tag, values + (i + 2) * stride));
        fourth = combine(fourth, hn::LoadU(tag, values + (i + 3) * stride));
      }
      total = combine(combine(total, second), combine(third, fourth));
    }
    for (; i < count; ++i) total = combine(total, hn::LoadU(tag, values + i * stride));
    return total;
  }

  static HWY_INLINE float ofRow(const float* row, std::int64_t length) {
    const std::int64_t vectors = length / lanes;
    auto total = vectors > 0 ? acrossLanes(floatTag, down(floatTag, row, vectors, lanes))
                             : hn::LoadU(oneLane, row);
    for (std::int64_t i = vectors > 0 ? vectors * lanes : 1; i < length; ++i) {
      total = combine(total, hn::LoadU(oneLane, row + i));
    }
    return hn::GetLane(total);
  }

  static void fold(std::byte* out, const std::byte* values, program::Map::Extent extent) {
    const auto [outer, reduced, inner] = extent;
    auto* to = reinterpret_cast<float*>(out);
    const auto* from = reinterpret_cast<const float*>(values);
    if (inner == 1) {
      for (std::int64_t row = 0; row < outer; ++row) to[row] = ofRow(from + row * reduced, reduced);
      return;
    }
    for (std::int64_t slab = 0; slab < outer; ++slab, to += inner, from += reduced * inner) {
      std::int64_t i = 0;
      for (; i + lanes <= inner; i += lanes) {
        hn::StoreU(down(floatTag, from + i, reduced, inner), floatTag, to + i);
      }
      for (; i < inner; ++i) to[i] = hn::GetLane(down(oneLane, from + i, reduced, inner));
    }
  }

  static void accumulate(std::byte* total, const std::byte* values, std::int64_t count) {
    auto* to = reinterpret_cast<float*>(total);
    const auto* from = reinterpret_cast<const float*>(values);
    std::int64_t i = 0;
#pragma GCC unroll 2
    for (; i + lanes <= count; i += lanes) {
      hn::StoreU(combine(hn::LoadU(floatTag, to + i), hn::LoadU(floatTag, from + i)), floatTag,
                 to + i);
    }
    for (; i < count; ++i) {
      to[i] = hn::GetLane(combine(hn::LoadU(oneLane, to + i), hn::LoadU(oneLane, from + i)));
    }
  }

  static constexpr Reducing loops{accumulate, fold};
};

Reducing reducing(Reducer reducer) {
  switch (reducer) {
    case Reducer::Add: return Reduction<Reducer::Add>::loops;
    case Reducer::Multiply: return Reduction<Reducer::Multiply>::loops;
    case Reducer::Min: return Reduction<Reducer::Min>::loops;
    case Reducer::Max: return Reduction<Reducer::Max>::loops;
    default: bug("a reducer");
  }
}

}  // namespace

const VectorRoutines* routines() {
  static const VectorRoutines table{.operation = operation,
                                    .rounding = rounding,
                                    .widening = widening,
                                    .narrowing = narrowing,
                                    .copying = unary<same>(),
                                    .reducing = reducing,
                                    .load = loadLink<float, loadFloats>(),
                                    .store = storeLink<float, storeFloats>(),
                                    .prefetch = linkCode(Wide::prefetch, Narrow::prefetch),
                                    .end = linkCode(Wide::end, Narrow::end),
                                    .runChain = runChain};
  return &table;
}

}  // namespace abele::cpu::maps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace abele::cpu::maps {

HWY_EXPORT(routines);

const VectorRoutines& vectorRoutines() { return *HWY_DYNAMIC_DISPATCH(routines)(); }

}  // namespace abele::cpu::maps
#endif
