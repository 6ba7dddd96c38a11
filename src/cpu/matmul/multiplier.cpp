#include "cpu/matmul/multiplier.hpp"

#include <algorithm>
#include <type_traits>

#include "cpu/simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/matmul/multiplier.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace abele::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A tile of C stays in registers. Its six rows take 12 of 16 vector registers, or 24 of 32.
constexpr int tileVectors = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 2 : 4;

template <class T>
constexpr std::int64_t lanesOf = hn::MaxLanes(hn::ScalableTag<T>());
template <class T>
constexpr std::int64_t panelWidth = tileVectors * lanesOf<T>;

/// Writes a tile that is cut short by the edge of C, or whose columns are not adjacent.
template <class T>
HWY_NOINLINE void scatterTile(const Product<T>& p, const T* tile, std::int64_t row,
                              std::int64_t rows, std::int64_t column, std::int64_t columns) {
  for (std::int64_t i = 0; i < rows; ++i, tile += panelWidth<T>) {
    T* c = p.c + p.cRows[row + i] + column * p.cColumnStride;
    for (std::int64_t j = 0; j < columns; ++j, c += p.cColumnStride) {
      *c = p.accumulate ? *c + tile[j] : tile[j];
    }
  }
}

/// Computes `count` tiles of C, a panel apart, starting at (row, column).
template <bool columnwise, int rows, int vectors, class D, class T>
HWY_NOINLINE void multiplyTiles(D d, const Product<T>& p, std::int64_t row, std::int64_t column,
                                std::int64_t count) {
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  const T* panel = p.b.data + column / panelWidth<T> * p.b.panelStride + column % panelWidth<T>;
  for (; count > 0; --count, column += panelWidth<T>, panel += p.b.panelStride) {
    const T* a[rows];
    hn::Vec<D> sums[rows][vectors];
    HWY_UNROLL(6)
    for (int i = 0; i < rows; ++i) {
      a[i] = p.a + p.aRows[row + i] + (columnwise ? column : 0);
      __builtin_prefetch(p.c + p.cRows[row + i] + (column + vectors * lanes - 1) * p.cColumnStride);
      HWY_UNROLL(4)
      for (int v = 0; v < vectors; ++v) sums[i][v] = hn::Zero(d);
    }

    const T* b = panel;
    const std::int64_t bStride = p.b.rowStride;
    const std::int64_t* const end = p.aDepths + p.depth;
    HWY_UNROLL(2)
    for (const std::int64_t* k = p.aDepths; k != end; ++k, b += bStride) {
      hn::Vec<D> right[vectors];
      HWY_UNROLL(4)
      for (int v = 0; v < vectors; ++v) right[v] = hn::LoadU(d, b + v * lanes);
      HWY_UNROLL(6)
      for (int i = 0; i < rows; ++i) {
        HWY_UNROLL(4)
        for (int v = 0; v < vectors; ++v) {
          const auto left = columnwise ? hn::LoadU(d, a[i] + *k + v * lanes) : hn::Set(d, a[i][*k]);
          sums[i][v] = hn::MulAdd(left, right[v], sums[i][v]);
        }
      }
    }

    const std::int64_t columns = std::min(vectors * lanes, p.columns - column);
    const bool whole = columns == vectors * lanes && p.cColumnStride == 1;
    T* const first = p.c + column;
    const std::int64_t* const cRows = p.cRows + row;
    if (whole && p.accumulate) {
      HWY_UNROLL(6)
      for (int i = 0; i < rows; ++i) {
        HWY_UNROLL(4)
        for (int v = 0; v < vectors; ++v) {
          sums[i][v] = hn::Add(hn::LoadU(d, first + cRows[i] + v * lanes), sums[i][v]);
        }
      }
    }
    T tile[rows * panelWidth<T>];
    HWY_UNROLL(6)
    for (int i = 0; i < rows; ++i) {
      T* const c = whole ? first + cRows[i] : tile + i * panelWidth<T>;
      HWY_UNROLL(4)
      for (int v = 0; v < vectors; ++v) hn::StoreU(sums[i][v], d, c + v * lanes);
    }
    if (!whole) scatterTile(p, tile, row, rows, column, columns);
  }
}

/// Computes whole rows of C.
template <bool columnwise, int rows, class T>
void multiplyStrip(const Product<T>& p, std::int64_t row) {
  const hn::ScalableTag<T> d;
  const std::int64_t vectors = columnwise ? p.columns / lanesOf<T> : ceilDiv(p.columns, lanesOf<T>);
  const std::int64_t panels = vectors / tileVectors;
  if (panels > 0) multiplyTiles<columnwise, rows, tileVectors>(d, p, row, 0, panels);
  std::int64_t done = panels * tileVectors;
  if (tileVectors > 2 && done + 2 <= vectors) {
    multiplyTiles<columnwise, rows, 2>(d, p, row, done * lanesOf<T>, 1);
    done += 2;
  }
  if (done < vectors) multiplyTiles<columnwise, rows, 1>(d, p, row, done * lanesOf<T>, 1);
  if constexpr (columnwise) {
    for (std::int64_t column = vectors * lanesOf<T>; column < p.columns; ++column) {
      multiplyTiles<true, rows, 1>(hn::CappedTag<T, 1>(), p, row, column, 1);
    }
  }
}

template <bool columnwise, class T>
void multiplyBlock(const Product<T>& p) {
  // Seven and eight rows go as 4 + 3 and 4 + 4: a thin strip has too few sums to hide latency.
  std::int64_t row = 0;
  if constexpr (std::is_same_v<T, float> && !columnwise) {
    for (; p.rows - row > 8 || p.rows - row == 6; row += 6) multiplyStrip<false, 6>(p, row);
    for (; p.rows - row >= 4; row += 4) multiplyStrip<false, 4>(p, row);
  }
  for (; p.rows - row >= 3; row += 3) multiplyStrip<columnwise, 3>(p, row);
  for (; row < p.rows; ++row) multiplyStrip<columnwise, 1>(p, row);
}

template <class T>
void multiply(const Product<T>& whole) {
  const CacheBlock block(whole.depth, whole.columns, panelWidth<T>);
  for (std::int64_t column = 0; column < whole.columns; column += block.columns) {
    Product<T> part = whole;
    part.columns = std::min(block.columns, whole.columns - column);
    part.b.data += column / panelWidth<T> * whole.b.panelStride;
    part.c += column * whole.cColumnStride;
    // Once even without any depth, to write the zeros.
    std::int64_t k = 0;
    do {
      part.depth = std::min(block.depth, whole.depth - k);
      multiplyBlock<false>(part);
      k += part.depth;
      part.aDepths += part.depth;
      part.b.data += part.depth * whole.b.rowStride;
      part.accumulate = true;
    } while (k < whole.depth);
  }
}

template <class T>
void packElements(Matrix<const T> from, std::int64_t rows, std::int64_t columns, Matrix<T> to) {
  for (std::int64_t k = 0; k < rows; ++k) {
    for (std::int64_t j = 0; j < columns; ++j)
      to.data[k * to.rowStride + j] = *from.from(k, j).data;
  }
}

/// For a matrix whose rows are dense.
template <class T>
HWY_INLINE void packRows(Matrix<const T> from, std::int64_t rows, std::int64_t columns,
                         Matrix<T> to) {
  const auto copyColumns = [&](auto d, std::int64_t j) HWY_ATTR {
    for (std::int64_t k = 0; k < rows; ++k) {
      hn::StoreU(hn::LoadU(d, from.data + k * from.rowStride + j), d,
                 to.data + k * to.rowStride + j);
    }
    return static_cast<std::int64_t>(hn::Lanes(d));
  };
  constexpr hn::CappedTag<T, 4> four;
  std::int64_t j = 0;
  while (j + lanesOf<T> <= columns) j += copyColumns(hn::ScalableTag<T>(), j);
  while (j + std::int64_t{hn::MaxLanes(four)} <= columns) j += copyColumns(four, j);
  while (j < columns) j += copyColumns(hn::CappedTag<T, 1>(), j);
}

/// For a matrix whose columns are dense.
template <class T>
void packColumns(Matrix<const T> from, std::int64_t rows, std::int64_t columns, Matrix<T> to) {
  std::int64_t j = 0;
#if HWY_TARGET != HWY_SCALAR
  if constexpr (std::is_same_v<T, float>) {
    const hn::Full128<float> d;
    const std::int64_t step = from.columnStride;
    for (; j + 4 <= columns; j += 4) {
      std::int64_t k = 0;
      for (; k + 4 <= rows; k += 4) {
        const float* const in = from.data + j * step + k;
        const auto c0 = hn::LoadU(d, in);
        const auto c1 = hn::LoadU(d, in + step);
        const auto c2 = hn::LoadU(d, in + 2 * step);
        const auto c3 = hn::LoadU(d, in + 3 * step);
        const auto upperEven = hn::InterleaveLower(d, c0, c2);
        const auto upperOdd = hn::InterleaveLower(d, c1, c3);
        const auto lowerEven = hn::InterleaveUpper(d, c0, c2);
        const auto lowerOdd = hn::InterleaveUpper(d, c1, c3);
        float* const out = to.data + k * to.rowStride + j;
        hn::StoreU(hn::InterleaveLower(d, upperEven, upperOdd), d, out);
        hn::StoreU(hn::InterleaveUpper(d, upperEven, upperOdd), d, out + to.rowStride);
        hn::StoreU(hn::InterleaveLower(d, lowerEven, lowerOdd), d, out + 2 * to.rowStride);
        hn::StoreU(hn::InterleaveUpper(d, lowerEven, lowerOdd), d, out + 3 * to.rowStride);
      }
      packElements(from.from(k, j), rows - k, 4, to.from(k, j));
    }
  }
#endif
  packElements(from.from(0, j), rows, columns - j, to.from(0, j));
}

template <class T>
void pack(Matrix<const T> from, std::int64_t rows, std::int64_t columns, Panels<T> to) {
  const std::int64_t width = to.rowStride;
  if (columns % width != 0)
    std::fill_n(to.data + columns / width * to.panelStride, rows * width, 0);
  // Dense rows go a few at a time, so that each is read from end to end.
  const std::int64_t band = from.columnStride == 1 ? 8 : rows;
  for (std::int64_t k = 0; k < rows; k += band) {
    const std::int64_t height = std::min(band, rows - k);
    Matrix<T> panel{to.data + k * width, width, 1};
    for (std::int64_t j = 0; j < columns; j += width, panel.data += to.panelStride) {
      const std::int64_t count = std::min(width, columns - j);
      if (from.columnStride == 1) {
        packRows(from.from(k, j), height, count, panel);
      } else if (from.rowStride == 1) {
        packColumns(from.from(k, j), height, count, panel);
      } else {
        packElements(from.from(k, j), height, count, panel);
      }
    }
  }
}

template <class T>
Multiplier<T> multiplier() {
  return {lanesOf<T>, panelWidth<T>, pack<T>, multiply<T>, multiplyBlock<true, T>};
}

Multiplier<float> floatMultiplier() { return multiplier<float>(); }
Multiplier<double> doubleMultiplier() { return multiplier<double>(); }

}  // namespace
}  // namespace abele::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace abele::cpu {

HWY_EXPORT(floatMultiplier);
HWY_EXPORT(doubleMultiplier);

template <>
Multiplier<float> Multiplier<float>::best() {
  return HWY_DYNAMIC_DISPATCH(floatMultiplier)();
}

template <>
Multiplier<double> Multiplier<double>::best() {
  return HWY_DYNAMIC_DISPATCH(doubleMultiplier)();
}

}  // namespace abele::cpu
#endif
