// The inner loops of every matrix product and convolution.

#pragma once

#include <cstdint>

#include "core/shape.hpp"

namespace abele::cpu {

class Lookahead;

template <class T>
struct Matrix {
  T* data = nullptr;
  std::int64_t rowStride = 0;
  std::int64_t columnStride = 0;

  Matrix from(std::int64_t row, std::int64_t column) const {
    return {data + row * rowStride + column * columnStride, rowStride, columnStride};
  }
  Matrix transposed() const { return {data, columnStride, rowStride}; }
};

/// A matrix in strips of `width` columns. Element (k, j) is at
/// data[j / width * panelStride + k * rowStride + j % width].
template <class T>
struct Panels {
  T* data = nullptr;
  std::int64_t rowStride = 0;
  std::int64_t panelStride = 0;
};

/// C = A B, or C += A B.
///
/// A is reached through two tables of offsets. So it can be a matrix with any strides, or all the
/// patches of an image, and is read where it lies.
template <class T>
struct Product {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t depth = 0;

  /// A(i, k) is a[aRows[i] + aDepths[k]].
  const T* a = nullptr;
  const std::int64_t* aRows = nullptr;
  const std::int64_t* aDepths = nullptr;

  /// Of the multiplier's width. Its rows are read to the end of their last vector.
  Panels<const T> b;

  /// C(i, j) is c[cRows[i] + j * cColumnStride].
  T* c = nullptr;
  const std::int64_t* cRows = nullptr;
  std::int64_t cColumnStride = 1;
  bool accumulate = false;
  /// If set, the loop works it off.
  Lookahead* lookahead = nullptr;
};

/// The loops for one instruction set.
template <class T>
struct Multiplier {
  /// For the best instruction set that this CPU has.
  static Multiplier best();

  /// Elements in a vector.
  std::int64_t lanes;
  /// Columns in a panel of B.
  std::int64_t width;

  /// Copies a matrix into panels of `to.rowStride` columns, and fills the last one up with zeros.
  /// That number is `width` or a multiple of four.
  void (*pack)(Matrix<const T> from, std::int64_t rows, std::int64_t columns, Panels<T> to);
  void (*multiply)(const Product<T>& product);
  /// As if each column j had an A of its own, j elements further on: a depthwise convolution.
  /// It reads nothing past the last column.
  void (*multiplyColumnwise)(const Product<T>& product);

  /// Roughly, for choosing threads.
  std::int64_t cycles(std::int64_t rows, std::int64_t columns, std::int64_t depth) const {
    return rows * ceilDiv(columns, lanes) * (depth + 4) / 2;
  }
};

template <>
Multiplier<float> Multiplier<float>::best();
template <>
Multiplier<double> Multiplier<double>::best();

/// The size of the fewest near-equal parts of `count` that are whole grains and about `limit` at
/// most.
constexpr std::int64_t evenPart(std::int64_t count, std::int64_t limit, std::int64_t grain = 1) {
  return roundUp(ceilDiv(count, ceilDiv(count, limit)), grain);
}

/// Elements from one panel to the next. Panels that are written together then fall in different
/// sets of the cache.
constexpr std::int64_t paddedStride(std::int64_t elements) { return roundUp(elements, 32) + 16; }

/// A part of B that stays in the second-level cache while the rows of A pass by.
struct CacheBlock {
  static constexpr std::int64_t deepest = 288;
  static constexpr std::int64_t elements = 64 * 1024;

  CacheBlock(std::int64_t allDepth, std::int64_t allColumns, std::int64_t width)
      : depth(evenPart(allDepth, deepest)),
        columns(evenPart(allColumns, roundUp(elements / depth, width), width)) {}

  static bool holds(std::int64_t depth, std::int64_t columns) {
    return depth <= deepest && depth * columns <= elements;
  }

  std::int64_t depth;
  std::int64_t columns;
};

}  // namespace abele::cpu
