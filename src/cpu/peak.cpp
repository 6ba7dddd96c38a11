#include "cpu/peak.hpp"

#include "cpu/simd.hpp"
#include "cpu/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/peak.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace abele::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

float multiplyAndAdd(std::int64_t operations) {
  constexpr int chains = 12;
  const hn::ScalableTag<float> d;
  const auto half = hn::Set(d, 0.5F);
  hn::Vec<decltype(d)> values[chains];
  HWY_UNROLL(12)
  for (int i = 0; i < chains; ++i) values[i] = hn::Iota(d, i);
  for (; operations > 0; operations -= 2 * chains * hn::Lanes(d)) {
    HWY_UNROLL(12)
    for (auto& value : values) value = hn::MulAdd(value, half, half);
  }
  auto total = hn::Zero(d);
  HWY_UNROLL(12)
  for (const auto& value : values) total = hn::Add(total, value);
  return hn::GetLane(total);
}

}  // namespace
}  // namespace abele::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace abele::cpu {

HWY_EXPORT(multiplyAndAdd);

void runAtPeak(double operations, int threads) {
  parallelFor(static_cast<std::int64_t>(operations), threads, [](auto begin, auto end, int) {
    [[maybe_unused]] const volatile float kept = HWY_DYNAMIC_DISPATCH(multiplyAndAdd)(end - begin);
  });
}

}  // namespace abele::cpu
#endif
