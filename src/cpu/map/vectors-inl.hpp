// Short names for the widest vectors of the instruction set being compiled.

// Compiled once for each instruction set, which is what this guard allows.
#if defined(ABELE_CPU_MAP_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ABELE_CPU_MAP_VECTORS_INL
#undef ABELE_CPU_MAP_VECTORS_INL
#else
#define ABELE_CPU_MAP_VECTORS_INL
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <limits>

HWY_BEFORE_NAMESPACE();
namespace abele::cpu::maps::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;
using Condition = hn::Mask<FloatTag>;

constexpr FloatTag floatTag;
constexpr IntTag intTag;
constexpr std::int64_t lanes = hn::MaxLanes(floatTag);
constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float notANumber = std::numeric_limits<float>::quiet_NaN();

HWY_INLINE Floats floats(float value) { return hn::Set(floatTag, value); }
HWY_INLINE Ints ints(std::int32_t value) { return hn::Set(intTag, value); }
HWY_INLINE Floats asFloats(Ints bits) { return hn::BitCast(floatTag, bits); }
HWY_INLINE Ints asInts(Floats values) { return hn::BitCast(intTag, values); }

HWY_INLINE Ints choose(Condition condition, Ints yes, Ints no) {
  return hn::IfThenElse(hn::RebindMask(intTag, condition), yes, no);
}

}  // namespace abele::cpu::maps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
