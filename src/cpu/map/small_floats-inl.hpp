// Vectors of 16-bit floats, converted exactly as Half and BFloat16 convert one. Highway's own
// conversions truncate on some targets, and lose infinities and NaN.

// Compiled once for each instruction set, which is what this guard allows.
#if defined(ABELE_CPU_MAP_SMALL_FLOATS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ABELE_CPU_MAP_SMALL_FLOATS_INL
#undef ABELE_CPU_MAP_SMALL_FLOATS_INL
#else
#define ABELE_CPU_MAP_SMALL_FLOATS_INL
#endif

#include "cpu/map/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace abele::cpu::maps::HWY_NAMESPACE {

template <class Bits, Floats (*decode)(Ints)>
HWY_INLINE Floats loadAs(const Bits* from) {
  return decode(hn::PromoteTo(intTag, hn::LoadU(hn::Rebind<Bits, FloatTag>(), from)));
}

template <class Bits, Ints (*encode)(Floats)>
HWY_INLINE void storeAs(Floats x, Bits* to) {
  const hn::Rebind<Bits, FloatTag> tag;
  hn::StoreU(hn::DemoteTo(tag, encode(x)), tag, to);
}

/// The bits of a float's magnitude, with the lowest `dropped` rounded off to nearest even.
template <int dropped>
HWY_INLINE Ints roundedOff(Floats size) {
  const Ints odd = hn::And(hn::ShiftRight<dropped>(asInts(size)), ints(1));
  const Ints bias = hn::Add(odd, ints((1 << (dropped - 1)) - 1));
  return hn::ShiftRight<dropped>(hn::Add(asInts(size), bias));
}

HWY_INLINE Ints withSignOf(Floats x, Ints bits) {
  return hn::Or(bits, hn::And(hn::ShiftRight<16>(asInts(x)), ints(0x8000)));
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)

// Here Highway's conversions are F16C's instructions, which differ only in keeping a NaN's payload.
constexpr hn::Rebind<hwy::float16_t, FloatTag> halfTag;

HWY_INLINE Floats withPlainNaN(Floats x) {
  return hn::IfThenElse(hn::IsNaN(x), hn::CopySignToAbs(floats(notANumber), x), x);
}

HWY_INLINE Floats loadHalves(const std::uint16_t* from) {
  const auto halves = hn::LoadU(halfTag, reinterpret_cast<const hwy::float16_t*>(from));
  return withPlainNaN(hn::PromoteTo(floatTag, halves));
}

HWY_INLINE void storeHalves(Floats x, std::uint16_t* to) {
  hn::StoreU(hn::DemoteTo(halfTag, withPlainNaN(x)), halfTag,
             reinterpret_cast<hwy::float16_t*>(to));
}

HWY_INLINE Floats roundedToHalf(Floats x) {
  return hn::PromoteTo(floatTag, hn::DemoteTo(halfTag, withPlainNaN(x)));
}

#else

/// The bits of a half are in the low part of each lane.
HWY_INLINE Floats fromHalf(Ints half) {
  const Ints size = hn::And(half, ints(0x7fff));
  const Floats normal = asFloats(hn::Add(hn::ShiftLeft<13>(size), ints((127 - 15) << 23)));
  const Floats subnormal = hn::Mul(hn::ConvertTo(floatTag, size), floats(0x1p-24F));
  Floats value = hn::IfThenElse(hn::Lt(normal, floats(0x1p-14F)), subnormal, normal);
  value = hn::IfThenElse(hn::Eq(normal, floats(0x1p16F)), floats(infinity), value);
  value = hn::IfThenElse(hn::Gt(normal, floats(0x1p16F)), floats(notANumber), value);
  return hn::CopySignToAbs(value, asFloats(hn::ShiftLeft<16>(half)));
}

HWY_INLINE Floats roundedToHalf(Floats x) {
  // Adding a number whose last place is the half's makes the CPU do the rounding.
  const Floats size = hn::Abs(x);
  const Floats binade = hn::And(size, floats(infinity));
  const Floats offset =
      hn::Mul(hn::Min(hn::Max(binade, floats(0x1p-14F)), floats(0x1p15F)), floats(0x1p13F));
  const Floats rounded = hn::Sub(hn::Add(size, offset), offset);
  return hn::CopySign(hn::IfThenElse(hn::Gt(rounded, floats(65504)), floats(infinity), rounded), x);
}

HWY_INLINE Ints toHalf(Floats x) {
  const Floats size = hn::Abs(x);
  const Ints normal = hn::Min(hn::Sub(roundedOff<13>(size), ints((127 - 15) << 10)), ints(0x7c00));
  // The last place of 0.5 is the smallest half.
  const Ints subnormal = hn::Sub(asInts(hn::Add(size, floats(0.5F))), asInts(floats(0.5F)));
  const Ints bits = choose(hn::Lt(size, floats(0x1p-14F)), subnormal, normal);
  return withSignOf(x, choose(hn::IsNaN(x), ints(0x7e00), bits));
}

HWY_INLINE Floats loadHalves(const std::uint16_t* from) {
  return loadAs<std::uint16_t, fromHalf>(from);
}
HWY_INLINE void storeHalves(Floats x, std::uint16_t* to) { storeAs<std::uint16_t, toHalf>(x, to); }

#endif

HWY_INLINE Floats fromBFloat16(Ints bits) { return asFloats(hn::ShiftLeft<16>(bits)); }

HWY_INLINE Ints toBFloat16(Floats x) {
  return withSignOf(x, choose(hn::IsNaN(x), ints(0x7fc0), roundedOff<16>(hn::Abs(x))));
}

HWY_INLINE Floats roundedToBFloat16(Floats x) { return fromBFloat16(toBFloat16(x)); }

}  // namespace abele::cpu::maps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
