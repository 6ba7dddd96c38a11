// Copies rectangles of elements between any strides, without looking at their values.

#include <cstring>

#include "cpu/map/routines.hpp"
#include "cpu/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/map/patch_copy.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace abele::cpu::maps::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
HWY_INLINE T* at(const Patch& patch, std::int64_t row, std::int64_t column) {
  return reinterpret_cast<T*>(patch.data) + row * patch.rowStride + column * patch.columnStride;
}

template <class T>
HWY_INLINE Patch partFrom(const Patch& patch, std::int64_t row, std::int64_t column) {
  return {reinterpret_cast<std::byte*>(at<T>(patch, row, column)), patch.rowStride,
          patch.columnStride};
}

template <class T>
void copyEach(Patch to, Patch from, std::int64_t rows, std::int64_t columns) {
  for (std::int64_t row = 0; row < rows; ++row) {
#pragma GCC unroll 4
    for (std::int64_t column = 0; column < columns; ++column) {
      std::memcpy(at<T>(to, row, column), at<T>(from, row, column), sizeof(T));
    }
  }
}

/// Fills dense rows of at least a vector, from dense rows or from one element each.
/// The last vector of a row overlaps the one before it.
template <class T, bool repeats>
void copyRows(Patch to, Patch from, std::int64_t rows, std::int64_t columns) {
  const hn::ScalableTag<T> tag;
  constexpr std::int64_t lanes = hn::MaxLanes(tag);
  const std::int64_t last = columns - lanes;
  for (std::int64_t row = 0; row < rows; ++row) {
    T* out = at<T>(to, row, 0);
    const T* in = at<T>(from, row, 0);
    T first;
    std::memcpy(&first, in, sizeof(T));
    const auto repeated = hn::Set(tag, first);
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < last; i += lanes) {
      hn::StoreU(repeats ? repeated : hn::LoadU(tag, in + i), tag, out + i);
    }
    hn::StoreU(repeats ? repeated : hn::LoadU(tag, in + last), tag, out + last);
  }
}

/// From dense columns to dense rows, in squares of four.
template <class T>
void transpose(Patch to, Patch from, std::int64_t rows, std::int64_t columns) {
  using Four [[gnu::vector_size(4 * sizeof(T))]] = T;
  const std::int64_t wholeRows = rows / 4 * 4;
  const std::int64_t wholeColumns = columns / 4 * 4;
  for (std::int64_t column = 0; column < wholeColumns; column += 4) {
    for (std::int64_t row = 0; row < wholeRows; row += 4) {
      Four a, b, c, d;
      std::memcpy(&a, at<T>(from, row, column), sizeof(Four));
      std::memcpy(&b, at<T>(from, row, column + 1), sizeof(Four));
      std::memcpy(&c, at<T>(from, row, column + 2), sizeof(Four));
      std::memcpy(&d, at<T>(from, row, column + 3), sizeof(Four));
      const Four lowAc = __builtin_shufflevector(a, c, 0, 4, 1, 5);
      const Four lowBd = __builtin_shufflevector(b, d, 0, 4, 1, 5);
      const Four highAc = __builtin_shufflevector(a, c, 2, 6, 3, 7);
      const Four highBd = __builtin_shufflevector(b, d, 2, 6, 3, 7);
      a = __builtin_shufflevector(lowAc, lowBd, 0, 4, 1, 5);
      b = __builtin_shufflevector(lowAc, lowBd, 2, 6, 3, 7);
      c = __builtin_shufflevector(highAc, highBd, 0, 4, 1, 5);
      d = __builtin_shufflevector(highAc, highBd, 2, 6, 3, 7);
      std::memcpy(at<T>(to, row, column), &a, sizeof(Four));
      std::memcpy(at<T>(to, row + 1, column), &b, sizeof(Four));
      std::memcpy(at<T>(to, row + 2, column), &c, sizeof(Four));
      std::memcpy(at<T>(to, row + 3, column), &d, sizeof(Four));
    }
  }
  if (wholeColumns < columns) {
    copyEach<T>(partFrom<T>(to, 0, wholeColumns), partFrom<T>(from, 0, wholeColumns), wholeRows,
                columns - wholeColumns);
  }
  if (wholeRows < rows) {
    copyEach<T>(partFrom<T>(to, wholeRows, 0), partFrom<T>(from, wholeRows, 0), rows - wholeRows,
                columns);
  }
}

Patch transposed(Patch patch) { return {patch.data, patch.columnStride, patch.rowStride}; }

template <class T>
void copyPatch(Patch to, Patch from, std::int64_t rows, std::int64_t columns) {
  const bool longRows = to.columnStride == 1 && columns >= hn::MaxLanes(hn::ScalableTag<T>());
  if (longRows && from.columnStride == 1) {
    copyRows<T, false>(to, from, rows, columns);
  } else if (longRows && from.columnStride == 0) {
    copyRows<T, true>(to, from, rows, columns);
  } else if (to.columnStride == 1 && from.rowStride == 1 && columns >= 4) {
    transpose<T>(to, from, rows, columns);
  } else if (to.rowStride == 1 && from.columnStride == 1 && rows >= 4) {
    transpose<T>(transposed(to), transposed(from), columns, rows);
  } else if (columns < 4) {
    copyEach<T>(transposed(to), transposed(from), columns, rows);
  } else {
    copyEach<T>(to, from, rows, columns);
  }
}

}  // namespace

PatchCopy choosePatchCopy(std::size_t elementBytes) {
  switch (elementBytes) {
    case 1: return copyPatch<std::uint8_t>;
    case 2: return copyPatch<std::uint16_t>;
    case 4: return copyPatch<std::uint32_t>;
    default: return copyPatch<std::uint64_t>;
  }
}

}  // namespace abele::cpu::maps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace abele::cpu::maps {

HWY_EXPORT(choosePatchCopy);

PatchCopy patchCopy(std::size_t elementBytes) {
  return HWY_DYNAMIC_DISPATCH(choosePatchCopy)(elementBytes);
}

}  // namespace abele::cpu::maps
#endif
