#include "cpu/conv/winograd_transforms.hpp"

#include <algorithm>

#include "cpu/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/conv/winograd_transforms.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace abele::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

// The six interpolation points are 0, a, -a, b, -b and infinity. These round less than 1 and 2.
constexpr float a = 0.625F;
constexpr float b = 1.5F;
constexpr float aa = a * a;
constexpr float bb = b * b;
// For each finite point, one over the product of its distances from the others.
constexpr float scale0 = 1 / (aa * bb);
constexpr float scaleA = 1 / (2 * aa * (aa - bb));
constexpr float scaleB = 1 / (2 * bb * (bb - aa));

HWY_INLINE Vector times(float factor, Vector x) { return hn::Mul(hn::Set(Tag(), factor), x); }
/// x + factor * y.
HWY_INLINE Vector plus(Vector x, float factor, Vector y) {
  return hn::MulAdd(hn::Set(Tag(), factor), y, x);
}
HWY_INLINE Vector minus(Vector x, float factor, Vector y) {
  return hn::NegMulAdd(hn::Set(Tag(), factor), y, x);
}
/// A polynomial's values at `point` and `-point`, from its even part and its odd part over x.
HWY_INLINE void atPair(Vector even, float point, Vector odd, Vector* values) {
  values[0] = plus(even, point, odd);
  values[1] = minus(even, point, odd);
}

// Each of these is one of the matrices, applied to a line of pixels.

struct Input {
  static constexpr int from = 6, to = 6;
  static HWY_INLINE void apply(const Vector* x, Vector* y) {
    y[0] = plus(minus(x[4], aa + bb, x[2]), aa * bb, x[0]);
    atPair(minus(x[4], bb, x[2]), a, minus(x[3], bb, x[1]), y + 1);
    atPair(minus(x[4], aa, x[2]), b, minus(x[3], aa, x[1]), y + 3);
    y[5] = plus(minus(x[5], aa + bb, x[3]), aa * bb, x[1]);
  }
};

struct Weights {
  static constexpr int from = 3, to = 6;
  static HWY_INLINE void apply(const Vector* x, Vector* y) {
    y[0] = times(scale0, x[0]);
    atPair(times(scaleA, plus(x[0], aa, x[2])), scaleA * a, x[1], y + 1);
    atPair(times(scaleB, plus(x[0], bb, x[2])), scaleB * b, x[1], y + 3);
    y[5] = x[2];
  }
};

struct Output {
  static constexpr int from = 6, to = 4;
  static HWY_INLINE void apply(const Vector* x, Vector* y) {
    const Vector sumA = hn::Add(x[1], x[2]);
    const Vector sumB = hn::Add(x[3], x[4]);
    const Vector differenceA = hn::Sub(x[1], x[2]);
    const Vector differenceB = hn::Sub(x[3], x[4]);
    y[0] = hn::Add(hn::Add(x[0], sumA), sumB);
    y[1] = plus(times(a, differenceA), b, differenceB);
    y[2] = plus(times(aa, sumA), bb, sumB);
    y[3] = plus(plus(x[5], aa * a, differenceA), bb * b, differenceB);
  }
};

struct OutputGradient {
  static constexpr int from = 4, to = 6;
  static HWY_INLINE void apply(const Vector* x, Vector* y) {
    y[0] = x[0];
    atPair(plus(x[0], aa, x[2]), a, plus(x[1], aa, x[3]), y + 1);
    atPair(plus(x[0], bb, x[2]), b, plus(x[1], bb, x[3]), y + 3);
    y[5] = x[3];
  }
};

struct WeightGradient {
  static constexpr int from = 6, to = 3;
  static HWY_INLINE void apply(const Vector* x, Vector* y) {
    const Vector sumA = times(scaleA, hn::Add(x[1], x[2]));
    const Vector sumB = times(scaleB, hn::Add(x[3], x[4]));
    y[0] = plus(hn::Add(sumA, sumB), scale0, x[0]);
    y[1] = plus(times(scaleA * a, hn::Sub(x[1], x[2])), scaleB * b, hn::Sub(x[3], x[4]));
    y[2] = plus(plus(x[5], aa, sumA), bb, sumB);
  }
};

/// Applies the matrix down the columns, and then along the rows.
template <class Line>
bool transform(Matrix<const float> from, Matrix<float> to, std::int64_t channels, std::int64_t rows,
               std::int64_t columns) {
  const Tag d;
  constexpr std::int64_t lanes = hn::MaxLanes(Tag());
  Vector probe = hn::Zero(d);
  for (std::int64_t next = 0; next < channels; next += lanes) {
    // The last vector may overlap the one before it.
    const std::int64_t channel = std::min(next, channels - lanes);
    Vector half[Line::to][Line::from];
    Vector x[Line::from];
    Vector y[Line::to];
    for (int j = 0; j < Line::from; ++j) {
      HWY_UNROLL(6)
      for (int i = 0; i < Line::from; ++i) x[i] = hn::LoadU(d, from.from(i, j).data + channel);
      Line::apply(x, y);
      HWY_UNROLL(6)
      for (int i = 0; i < Line::to; ++i) half[i][j] = y[i];
    }
    for (int i = 0; i < rows; ++i) {
      Line::apply(half[i], y);
      // Between them, the two ends read the whole line. Zero times what is not finite is NaN.
      if constexpr (Line::to < Line::from) probe = plus(probe, 0, hn::Add(y[0], y[Line::to - 1]));
      HWY_UNROLL(6)
      for (int j = 0; j < Line::to; ++j) {
        if (columns == Line::to || j < columns) hn::StoreU(y[j], d, to.from(i, j).data + channel);
      }
    }
  }
  return hn::AllTrue(d, hn::Eq(probe, hn::Zero(d)));
}

WinogradTransforms winogradTransforms() {
  return {transform<Input>, transform<Weights>, transform<Output>, transform<OutputGradient>,
          transform<WeightGradient>};
}

}  // namespace
}  // namespace abele::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace abele::cpu {

HWY_EXPORT(winogradTransforms);

WinogradTransforms WinogradTransforms::best() { return HWY_DYNAMIC_DISPATCH(winogradTransforms)(); }

}  // namespace abele::cpu
#endif
