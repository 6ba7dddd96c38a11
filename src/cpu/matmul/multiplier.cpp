#include "cpu/matmul/multiplier.hpp"

#include <algorithm>
#include <type_traits>

#include "cpu/lookahead.hpp"
#include "cpu/simd.hpp"
#include "cpu/workspace.hpp"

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

/// Some sums of C, in registers.
template <int rows, int vectors, class D>
struct Tile {
  using T = hn::TFromD<D>;
  static constexpr std::int64_t lanes = hn::MaxLanes(D());

  // GCC would not compile an implicit constructor for the vectors' instruction set.
  HWY_INLINE Tile() {
    HWY_UNROLL(6)
    for (int i = 0; i < rows; ++i) {
      HWY_UNROLL(4)
      for (int v = 0; v < vectors; ++v) sums[i][v] = hn::Zero(D());
    }
  }

  template <bool columnwise>
  HWY_INLINE void compute(const Product<T>& p, std::int64_t row, std::int64_t column, const T* b) {
    const D d;
    const T* aRows[rows];
    HWY_UNROLL(6)
    for (int i = 0; i < rows; ++i) {
      aRows[i] = p.a + p.aRows[row + i];
      // Were it to see that the rows share a base, GCC would add up each address in the loop.
      asm("" : "+r"(aRows[i]));
    }
    const auto addTerm = [&](std::int64_t k) HWY_ATTR __attribute__((always_inline)) {
      hn::Vec<D> right[vectors];
      HWY_UNROLL(4)
      for (int v = 0; v < vectors; ++v) right[v] = hn::LoadU(d, b + v * lanes);
      HWY_UNROLL(6)
      for (int i = 0; i < rows; ++i) {
        const T* const a = aRows[i] + k;
        HWY_UNROLL(4)
        for (int v = 0; v < vectors; ++v) {
          const auto left = columnwise ? hn::LoadU(d, a + column + v * lanes) : hn::Set(d, *a);
          sums[i][v] = hn::MulAdd(left, right[v], sums[i][v]);
        }
      }
      b += p.b.rowStride;
    };
    const std::int64_t* k = p.aDepths;
    const std::int64_t* const end = p.aDepths + p.depth;
    // Memory delivers a fetch in the time of so many terms.
    constexpr int stretch = 16;
    for (; !columnwise && p.lookahead != nullptr && !p.lookahead->empty() && end - k >= stretch;
         k += stretch) {
      p.lookahead->fetch();
      HWY_UNROLL(1)
      for (int i = 0; i < stretch; i += 4) {
        HWY_UNROLL(4)
        for (int j = 0; j < 4; ++j) addTerm(k[i + j]);
      }
    }
    HWY_UNROLL(4)
    for (; k != end; ++k) addTerm(*k);
  }

  template <bool accumulate>
  HWY_INLINE void store(T* c, const std::int64_t* cRows) const {
    const D d;
    HWY_UNROLL(6)
    for (int i = 0; i < rows; ++i) {
      T* const to = c + cRows[i];
      HWY_UNROLL(4)
      for (int v = 0; v < vectors; ++v) {
        hn::StoreU(accumulate ? hn::Add(hn::LoadU(d, to + v * lanes), sums[i][v]) : sums[i][v], d,
                   to + v * lanes);
      }
    }
  }

  hn::Vec<D> sums[rows][vectors];
};

/// Writes part of a row with vectors, of which the last may overlap the one before it.
template <class D, class T>
HWY_INLINE void storeRun(D d, const T* from, std::int64_t count, bool accumulate, T* to) {
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  const auto sumAt = [&](std::int64_t j) HWY_ATTR {
    const auto sum = hn::LoadU(d, from + j);
    return accumulate ? hn::Add(hn::LoadU(d, to + j), sum) : sum;
  };
  const auto last = sumAt(count - lanes);
  for (std::int64_t j = 0; j + lanes < count; j += lanes) hn::StoreU(sumAt(j), d, to + j);
  hn::StoreU(last, d, to + count - lanes);
}

/// Writes a tile that is cut short by the edge of C, or whose columns are not adjacent.
template <class T>
HWY_NOINLINE void scatterTile(const Product<T>& p, const T* tile, std::int64_t row,
                              std::int64_t rows, std::int64_t column, std::int64_t columns) {
  const hn::CappedTag<T, 4> narrow;
  const bool asRuns = p.cColumnStride == 1 && columns >= std::int64_t{hn::MaxLanes(narrow)};
  for (std::int64_t i = 0; i < rows; ++i, tile += panelWidth<T>) {
    T* c = p.c + p.cRows[row + i] + column * p.cColumnStride;
    if (asRuns) {
      storeRun(narrow, tile, columns, p.accumulate, c);
      continue;
    }
    for (std::int64_t j = 0; j < columns; ++j, c += p.cColumnStride) {
      *c = p.accumulate ? *c + tile[j] : tile[j];
    }
  }
}

/// Asks for the lines of a short run. If it starts within a line, its neighbour has fetched that.
template <std::int64_t count, class T>
HWY_INLINE void prefetchRun(const T* first) {
  constexpr std::int64_t line = cacheLine / sizeof(T);
  HWY_UNROLL(4)
  for (std::int64_t j = count - 1; j >= 0; j -= line) __builtin_prefetch(first + j);
}

struct Range {
  std::int64_t begin;
  std::int64_t end;
};

/// Computes a rectangle of C with tiles of one size, which lie a panel apart. A strip of A stays in
/// the first-level cache while the panels of B pass by.
template <bool columnwise, int height, int vectors, class D, class T>
HWY_NOINLINE void multiplyTiles(const Product<T>& p, Range rows, Range columns) {
  constexpr std::int64_t width = panelWidth<T>;
  constexpr std::int64_t tileWidth = vectors * hn::MaxLanes(D());
  const T* const firstPanel =
      p.b.data + columns.begin / width * p.b.panelStride + columns.begin % width;
  const std::int64_t lastWhole = p.cColumnStride == 1 ? p.columns - tileWidth : -1;
  for (std::int64_t row = rows.begin; row < rows.end; row += height) {
    const T* panel = firstPanel;
    for (std::int64_t column = columns.begin; column < columns.end;
         column += width, panel += p.b.panelStride) {
      if (p.depth > 64 && column <= lastWhole) {
        HWY_UNROLL(6)
        for (int i = 0; i < height; ++i) prefetchRun<tileWidth>(p.c + p.cRows[row + i] + column);
      }
      Tile<height, vectors, D> tile;
      tile.template compute<columnwise>(p, row, column, panel);
      if (HWY_UNLIKELY(column > lastWhole)) {
        static constexpr std::int64_t spillRows[]{0,         width,     2 * width,
                                                  3 * width, 4 * width, 5 * width};
        T spill[height * width];
        tile.template store<false>(spill, spillRows);
        scatterTile(p, spill, row, height, column, std::min(tileWidth, p.columns - column));
      } else if (p.accumulate) {
        tile.template store<true>(p.c + column, p.cRows + row);
      } else {
        tile.template store<false>(p.c + column, p.cRows + row);
      }
    }
  }
}

/// Computes `strips` times `height` whole rows of C, and returns the next row.
template <bool columnwise, int height, class T>
std::int64_t multiplyStrips(const Product<T>& p, std::int64_t row, std::int64_t strips) {
  if (strips == 0) return row;
  using D = hn::ScalableTag<T>;
  constexpr std::int64_t lanes = lanesOf<T>;
  const Range rows{row, row + strips * height};
  const std::int64_t end = columnwise ? p.columns / lanes * lanes : roundUp(p.columns, lanes);
  std::int64_t column = end / panelWidth<T> * panelWidth<T>;
  if (column > 0) multiplyTiles<columnwise, height, tileVectors, D>(p, rows, {0, column});
  if (tileVectors > 2 && column + 2 * lanes <= end) {
    multiplyTiles<columnwise, height, 2, D>(p, rows, {column, column + 1});
    column += 2 * lanes;
  }
  if (column < end) multiplyTiles<columnwise, height, 1, D>(p, rows, {column, column + 1});
  if constexpr (columnwise) {
    for (column = end; column < p.columns; ++column) {
      multiplyTiles<true, height, 1, hn::CappedTag<T, 1>>(p, rows, {column, column + 1});
    }
  }
  return rows.end;
}

template <bool columnwise, class T>
void multiplyBlock(const Product<T>& p) {
  std::int64_t row = 0;
  if constexpr (std::is_same_v<T, float> && !columnwise) {
    // The last seven or eight rows go as 4 + 3 or 4 + 4: thin tiles cannot hide the FMA's latency.
    row = multiplyStrips<false, 6>(p, row, (p.rows % 6 == 0 ? p.rows : p.rows - 3) / 6);
    row = multiplyStrips<false, 4>(p, row, (p.rows - row) / 4);
  }
  row = multiplyStrips<columnwise, 3>(p, row, (p.rows - row) / 3);
  multiplyStrips<columnwise, 1>(p, row, p.rows - row);
}

template <class T>
void multiply(const Product<T>& whole) {
  if (CacheBlock::holds(whole.depth, whole.columns)) return multiplyBlock<false>(whole);
  const CacheBlock block(whole.depth, whole.columns, panelWidth<T>);
  for (std::int64_t column = 0; column < whole.columns; column += block.columns) {
    Product<T> part = whole;
    part.columns = std::min(block.columns, whole.columns - column);
    part.b.data += column / panelWidth<T> * whole.b.panelStride;
    part.c += column * whole.cColumnStride;
    for (std::int64_t k = 0; k < whole.depth; k += block.depth) {
      part.depth = std::min(block.depth, whole.depth - k);
      multiplyBlock<false>(part);
      part.aDepths += part.depth;
      part.b.data += part.depth * whole.b.rowStride;
      part.accumulate = true;
    }
  }
}

template <class T>
void packElements(Matrix<const T> from, std::int64_t rows, std::int64_t columns, Matrix<T> to) {
  for (std::int64_t k = 0; k < rows; ++k) {
    for (std::int64_t j = 0; j < columns; ++j)
      to.data[k * to.rowStride + j] = *from.from(k, j).data;
  }
}

/// For a matrix whose rows are dense. Each row is read from end to end.
template <class D, class T>
void packRows(D d, Matrix<const T> from, std::int64_t rows, std::int64_t columns, Panels<T> to) {
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  constexpr std::int64_t rowsAhead = 4;
  const std::int64_t width = to.rowStride;
  for (std::int64_t k = 0; k < rows; ++k) {
    const T* in = from.data + k * from.rowStride;
    T* out = to.data + k * width;
    std::int64_t left = columns;
    for (; left >= width; left -= width, in += width, out += to.panelStride) {
      __builtin_prefetch(in + rowsAhead * from.rowStride);
      for (std::int64_t j = 0; j < width; j += lanes) hn::StoreU(hn::LoadU(d, in + j), d, out + j);
    }
    std::int64_t j = 0;
    for (; j + lanes <= left; j += lanes) hn::StoreU(hn::LoadU(d, in + j), d, out + j);
    for (; j < left; ++j) out[j] = in[j];
  }
}

#if HWY_TARGET != HWY_SCALAR
/// Four floats from `in`, then four from `step` further on, and so on.
template <class D>
HWY_INLINE hn::Vec<D> loadFours(D d, const float* in, std::int64_t step) {
  constexpr std::int64_t fours = hn::MaxLanes(D()) / 4;
  if constexpr (fours == 1) {
    return hn::LoadU(d, in);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, loadFours(half, in + fours / 2 * step, step), loadFours(half, in, step));
  }
}

/// Transposes one vector's worth of dense columns, and returns their number.
template <class D>
std::int64_t packColumns(D d, Matrix<const float> from, std::int64_t rows, Matrix<float> to) {
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  const std::int64_t step = from.columnStride;
  std::int64_t k = 0;
  for (; k + 4 <= rows; k += 4) {
    const float* const in = from.data + k;
    // Four rounds ask for a cache line of each of the next columns.
    for (int i = 0; i < lanes / 4; ++i) __builtin_prefetch(in + (lanes + k / 4 % 4 + 4 * i) * step);
    const auto c0 = loadFours(d, in, 4 * step);
    const auto c1 = loadFours(d, in + step, 4 * step);
    const auto c2 = loadFours(d, in + 2 * step, 4 * step);
    const auto c3 = loadFours(d, in + 3 * step, 4 * step);
    const auto topEven = hn::InterleaveLower(d, c0, c2);
    const auto topOdd = hn::InterleaveLower(d, c1, c3);
    const auto bottomEven = hn::InterleaveUpper(d, c0, c2);
    const auto bottomOdd = hn::InterleaveUpper(d, c1, c3);
    hn::StoreU(hn::InterleaveLower(d, topEven, topOdd), d, to.from(k, 0).data);
    hn::StoreU(hn::InterleaveUpper(d, topEven, topOdd), d, to.from(k + 1, 0).data);
    hn::StoreU(hn::InterleaveLower(d, bottomEven, bottomOdd), d, to.from(k + 2, 0).data);
    hn::StoreU(hn::InterleaveUpper(d, bottomEven, bottomOdd), d, to.from(k + 3, 0).data);
  }
  packElements(from.from(k, 0), rows - k, lanes, to.from(k, 0));
  return lanes;
}
#endif

template <class T>
void packPanel(Matrix<const T> from, std::int64_t rows, std::int64_t columns, Matrix<T> to) {
  std::int64_t j = 0;
#if HWY_TARGET != HWY_SCALAR
  if constexpr (std::is_same_v<T, float>) {
    while (from.rowStride == 1 && j + 4 <= columns) {
      j += j + 8 <= columns
               ? packColumns(hn::CappedTag<T, 8>(), from.from(0, j), rows, to.from(0, j))
               : packColumns(hn::CappedTag<T, 4>(), from.from(0, j), rows, to.from(0, j));
    }
  }
#endif
  if (j < columns) packElements(from.from(0, j), rows, columns - j, to.from(0, j));
}

template <class T>
void pack(Matrix<const T> from, std::int64_t rows, std::int64_t columns, Panels<T> to) {
  const std::int64_t width = to.rowStride;
  if (columns % width != 0) {
    std::fill_n(to.data + columns / width * to.panelStride, rows * width, T{});
  }
  if (from.columnStride != 1) {
    for (std::int64_t j = 0; j < columns; j += width, to.data += to.panelStride) {
      packPanel(from.from(0, j), rows, std::min(width, columns - j), {to.data, width, 1});
    }
  } else if (width % lanesOf<T> == 0) {
    packRows(hn::ScalableTag<T>(), from, rows, columns, to);
  } else {
    packRows(hn::CappedTag<T, 4>(), from, rows, columns, to);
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
