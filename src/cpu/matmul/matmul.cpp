// Each thread takes rectangles of the result and packs what they need, so no thread waits for
// another. The terms of a sum are added in one order: the number of threads changes no bit.

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <utility>

#include "cpu/kernel.hpp"
#include "cpu/lookahead.hpp"
#include "cpu/matmul/multiplier.hpp"
#include "cpu/routine.hpp"
#include "cpu/threads.hpp"
#include "program/region.hpp"

namespace abele::cpu {
namespace {

/// An operand as a list of matrices.
struct Stack {
  explicit Stack(const Operand& operand)
      : batch(operand.shape.begin(), operand.shape.end() - 2),
        batchStrides(operand.strides.begin(), operand.strides.end() - 2),
        rows(operand.shape.end()[-2]),
        columns(operand.shape.back()),
        rowStride(operand.strides.end()[-2]),
        columnStride(columns == 1 ? 1 : operand.strides.back()) {}

  void transpose() {
    std::swap(rows, columns);
    std::swap(rowStride, columnStride);
  }

  /// Whether each matrix along the last batch axis begins where the one before it ends.
  bool rowsContinue() const {
    return batch.back() == 1 || rows == 1 || batchStrides.back() == rows * rowStride;
  }

  /// Whether a matrix stands at more than one place of the batch.
  bool repeats() const {
    return program::Region{.shape = batch, .strides = batchStrides}.isBroadcast();
  }

  void joinRows() {
    if (rows == 1) rowStride = batchStrides.back();
    rows *= batch.back();
    dropBatchAxis();
  }

  void dropBatchAxis() {
    batch.pop_back();
    batchStrides.pop_back();
  }

  template <class T>
  Matrix<T> matrix(T* data) const {
    return {data, rowStride, columnStride};
  }

  Shape batch;
  Shape batchStrides;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t rowStride;
  std::int64_t columnStride;
};

template <class T>
class MatMulRoutine final : public Routine<T> {
 public:
  explicit MatMulRoutine(const Binding& binding)
      : a_(binding.inputs[0]), b_(binding.inputs[1]), c_(binding.outputs[0]), live_(binding.live) {
    orient();
    aStarts_ = offsetsOf(a_.batch, a_.batchStrides);
    bStarts_ = offsetsOf(b_.batch, b_.batchStrides);
    cStarts_ = offsetsOf(c_.batch, c_.batchStrides);
    matrices_ = std::ssize(cStarts_);
    // Narrow matrices grow when they are packed, which a whole batch of them would not repay.
    const bool repaysBatch = !live_ && b_.columns >= multiplier_.width && !b_.repeats();
    keepsB_ = binding.inputs[inputOfB()].packings != nullptr && c_.rows <= mostRowsToKeepB &&
              liveAxis() <= Along::Rows && (bStarts_.size() == 1 || repaysBatch);
    threads_ = threadsFor(std::ssize(cStarts_) * cyclesFor(c_.rows, c_.columns), binding.threads);
    chooseRectangle();
    threads_ = static_cast<int>(std::min<std::int64_t>(threads_, rectangles()));

    grid_ = {down(), across(), threads_};
    block_ = CacheBlock(b_.rows, rectangleColumns_, multiplier_.width);
    reserveB();
    cRows_ = offsetsOf({bandRows}, {c_.rowStride});
    if (packsA()) {
      packedA_ = this->reservePerThread(bandRows / aWidth * panelStride(aWidth), threads_);
      aRows_ = offsetsOf({bandRows / aWidth, aWidth}, {panelStride(aWidth), 1});
      aDepths_ = offsetsOf({block_.depth}, {aWidth});
    } else {
      aRows_ = offsetsOf({bandRows}, {a_.rowStride});
      aDepths_ = offsetsOf({block_.depth}, {a_.columnStride});
    }
  }

  /// The result is cut into as many rectangles as at the bound, and each shrinks.
  void setLiveRows(std::int64_t count) override {
    const Along along = liveAxis();
    if (along == Along::Batch && live_) matrices_ = std::ssize(cStarts_) / live_->bound * count;
    if (along == Along::Rows) c_.rows = count;
    if (along == Along::Columns) c_.columns = count;
    if (along == Along::Depth) b_.rows = count;
    rectangleRows_ = ceilDiv(c_.rows, grid_.down);
    rectangleColumns_ = roundUp(ceilDiv(c_.columns, grid_.across), multiplier_.width);
    const int worth = threadsFor(matrices_ * cyclesFor(c_.rows, c_.columns), grid_.threads);
    threads_ = static_cast<int>(std::min<std::int64_t>(worth, rectangles()));
  }

  void run(const Arguments<T>& arguments) const override {
    if (keepsB_) arguments.pack([&] { packAllOfB(arguments); });
    // A thread's last stage is in strips, which others may take once they have ended their own.
    const std::int64_t strips = ceilDiv(rectangleRows_, aWidth);
    const auto upToLastStage = [&](auto, auto, int thread) {
      const std::int64_t last = firstRectangleOf(thread + 1) - 1;
      for (std::int64_t i = firstRectangleOf(thread); i <= last; ++i) {
        const Rectangle rectangle = rectangleAt(i);
        const Stage lastStage = lastStageOf(rectangle, thread);
        for (std::int64_t column = rectangle.left; column < rectangle.right;
             column += block_.columns) {
          for (std::int64_t k = 0; k < b_.rows; k += block_.depth) {
            const Stage stage{rectangle, column, k, thread};
            if (!keepsB_) packB(arguments, stage);
            if (i == last && column == lastStage.column && k == lastStage.k) return;
            multiplyRows(arguments, stage, rectangle.top, rectangle.bottom, thread);
          }
        }
      }
    };
    const auto endLastStage = [&](std::int64_t begin, std::int64_t end, int thread) {
      const int owner = static_cast<int>(begin / strips);
      const Rectangle rectangle = rectangleAt(firstRectangleOf(owner + 1) - 1);
      const auto rowOf = [&](std::int64_t strip) {
        return std::min(rectangle.top + (strip - owner * strips) * aWidth, rectangle.bottom);
      };
      multiplyRows(arguments, lastStageOf(rectangle, owner), rowOf(begin), rowOf(end), thread);
    };
    balancedFor(threads_ * strips, threads_, upToLastStage, endLastStage);
  }

 private:
  /// Rows of A that are packed at once, and the width of their panels: two tiles, three vectors.
  static constexpr std::int64_t bandRows = 96;
  static constexpr std::int64_t aWidth = 12;
  /// With more rows, packing B takes too small a share of the time to spend memory on.
  static constexpr std::int64_t mostRowsToKeepB = 512;

  /// A part of one matrix of the result.
  struct Rectangle {
    std::int64_t matrix, top, bottom, left, right;
  };

  /// What a rectangle gets from the block of B that starts at (k, column), which `owner` packs.
  struct Stage {
    Rectangle rectangle;
    std::int64_t column, k;
    int owner;
  };

  /// Where live rows lie once the product is oriented. From Columns on, B has dead entries.
  enum class Along { Nothing, Batch, Rows, Columns, Depth };

  Along liveAxis() const {
    if (!live_) return Along::Nothing;
    const std::int64_t axis = live_->axis - std::ssize(c_.batch);
    if (axis < 0) return Along::Batch;
    if (axis == 2) return Along::Depth;
    return (axis == 0) != swapped_ ? Along::Rows : Along::Columns;
  }

  /// Puts the vectors along the result's dense axis, and makes one matrix of a batch that shares B.
  void orient() {
    swapped_ = c_.columnStride != 1 && c_.rowStride == 1;
    if (swapped_) {
      std::swap(a_, b_);
      for (Stack* stack : {&a_, &b_, &c_}) stack->transpose();
    }
    while (!live_ && !b_.batch.empty() && (b_.batch.back() == 1 || b_.batchStrides.back() == 0) &&
           a_.rowsContinue() && c_.rowsContinue()) {
      a_.joinRows();
      b_.dropBatchAxis();
      c_.joinRows();
    }
  }

  /// Unpacked, such an A would take a cache line for each step in depth.
  bool packsA() const { return std::abs(a_.columnStride) > aWidth; }

  std::int64_t panelStride(std::int64_t width) const { return paddedStride(width * block_.depth); }

  std::int64_t cyclesFor(std::int64_t rows, std::int64_t columns) const {
    std::int64_t elements = rows * b_.rows + columns * b_.rows * (keepsB_ ? 1 : 4) / 2;
    // The steps around it share out rows, so a band of columns lies half in other cores' caches.
    // And on each pass over the result, a core's prefetcher runs on into its neighbour's band.
    const std::int64_t passes = ceilDiv(b_.rows, CacheBlock::deepest);
    if (columns < c_.columns) elements += rows * (2 * passes * columns + b_.rows / 2);
    return multiplier_.cycles(rows, columns, b_.rows) + elements / 4;
  }

  /// Cuts each matrix so that the busiest thread has the least to do.
  void chooseRectangle() {
    std::int64_t least = std::numeric_limits<std::int64_t>::max();
    for (std::int64_t across = 1; across <= threads_; ++across) {
      for (std::int64_t down = 1; down * across <= threads_; ++down) {
        const std::int64_t rows = ceilDiv(c_.rows, down);
        const std::int64_t columns = roundUp(ceilDiv(c_.columns, across), multiplier_.width);
        const std::int64_t count =
            std::ssize(cStarts_) * ceilDiv(c_.rows, rows) * ceilDiv(c_.columns, columns);
        const std::int64_t cycles = ceilDiv(count, threads_) * cyclesFor(rows, columns);
        if (cycles < least) {
          least = cycles;
          rectangleRows_ = rows;
          rectangleColumns_ = columns;
        }
      }
    }
  }

  std::int64_t down() const { return ceilDiv(c_.rows, rectangleRows_); }
  std::int64_t across() const { return ceilDiv(c_.columns, rectangleColumns_); }
  std::int64_t rectangles() const { return matrices_ * down() * across(); }
  std::int64_t firstRectangleOf(int thread) const { return rectangles() * thread / threads_; }

  Rectangle rectangleAt(std::int64_t index) const {
    const std::int64_t top = index / across() % down() * rectangleRows_;
    const std::int64_t left = index % across() * rectangleColumns_;
    return {index / (down() * across()), top, std::min(top + rectangleRows_, c_.rows), left,
            std::min(left + rectangleColumns_, c_.columns)};
  }

  Stage lastStageOf(const Rectangle& rectangle, int owner) const {
    const std::int64_t width = rectangle.right - rectangle.left;
    return {rectangle, rectangle.left + roundUp(width, block_.columns) - block_.columns,
            roundUp(b_.rows, block_.depth) - block_.depth, owner};
  }

  std::int64_t depthOf(const Stage& stage) const {
    return std::min(block_.depth, b_.rows - stage.k);
  }
  std::int64_t columnsOf(const Stage& stage) const {
    return std::min(block_.columns, stage.rectangle.right - stage.column);
  }

  std::int64_t depthBlocks() const { return ceilDiv(b_.rows, block_.depth); }
  std::size_t inputOfB() const { return swapped_ ? 0 : 1; }

  /// A kept B is packed whole. Otherwise each thread packs a block at a time.
  void reserveB() {
    const std::int64_t width = multiplier_.width;
    if (keepsB_) {
      this->keepPacking(inputOfB(), {swapped_ ? 1 : 0});
      packedB_ = this->reservePacked(ceilDiv(b_.columns, width) * panelStride(width),
                                     std::ssize(bStarts_) * depthBlocks());
    } else {
      packedB_ = this->reservePerThread(block_.columns / width * panelStride(width), threads_);
    }
  }

  /// Where the block of a matrix of B that starts at (k, column) is packed.
  Panels<T> panelsOfB(const Arguments<T>& arguments, std::int64_t matrix, std::int64_t k,
                      std::int64_t column, int thread) const {
    const std::int64_t width = multiplier_.width;
    T* const first = keepsB_
                         ? arguments.buffer(packedB_, matrix * depthBlocks() + k / block_.depth) +
                               column / width * panelStride(width)
                         : arguments.buffer(packedB_, thread);
    return {first, width, panelStride(width)};
  }

  void packAllOfB(const Arguments<T>& arguments) const {
    const std::int64_t width = multiplier_.width;
    const auto share = [&](std::int64_t begin, std::int64_t end, int thread) {
      const std::int64_t columns = std::min(end * width, b_.columns) - begin * width;
      for (std::int64_t matrix = 0; matrix < std::ssize(bStarts_); ++matrix) {
        const auto b = b_.matrix(arguments.inputs[inputOfB()] + bStarts_[matrix]);
        for (std::int64_t k = 0; k < b_.rows; k += block_.depth) {
          multiplier_.pack(b.from(k, begin * width), std::min(block_.depth, b_.rows - k), columns,
                           panelsOfB(arguments, matrix, k, begin * width, thread));
        }
      }
    };
    parallelFor(ceilDiv(b_.columns, width), threads_, share);
  }

  void packB(const Arguments<T>& arguments, const Stage& stage) const {
    const auto b = b_.matrix(arguments.inputs[inputOfB()] + bStarts_[stage.rectangle.matrix]);
    multiplier_.pack(
        b.from(stage.k, stage.column), depthOf(stage), columnsOf(stage),
        panelsOfB(arguments, stage.rectangle.matrix, stage.k, stage.column, stage.owner));
  }

  /// Notes a part of a matrix for the multiply loop to fetch.
  static void foresee(Matrix<const T> first, std::int64_t rows, std::int64_t columns) {
    if (first.rowStride == 1 && first.columnStride != 1)
      return foresee(first.transposed(), columns, rows);
    if (first.columnStride != 1) return;
    constexpr std::int64_t bytes = sizeof(T);
    Lookahead::ofThisThread().add(first.data, columns * bytes, rows, first.rowStride * bytes);
  }

  /// The stage that its thread takes next, in the same rectangle. Past the last it has no columns.
  Stage after(Stage stage) const {
    stage.k += block_.depth;
    if (stage.k < b_.rows) return stage;
    stage.k = 0;
    stage.column += block_.columns;
    return stage;
  }

  void foreseeNextBlock(const Arguments<T>& arguments, const Stage& stage) const {
    const Stage next = after(stage);
    if (keepsB_ || columnsOf(next) <= 0) return;
    const auto b = b_.matrix(arguments.inputs[inputOfB()] + bStarts_[stage.rectangle.matrix]);
    foresee(b.from(next.k, next.column), depthOf(next), columnsOf(next));
  }

  void foreseeNextBand(const Arguments<T>& arguments, Stage stage, std::int64_t row) const {
    if (row >= stage.rectangle.bottom) {
      stage = after(stage);
      row = stage.rectangle.top;
    }
    if (columnsOf(stage) <= 0 || a_.rows * a_.columns < CacheBlock::elements) return;
    const auto a = a_.matrix(arguments.inputs[1 - inputOfB()] + aStarts_[stage.rectangle.matrix]);
    foresee(a.from(row, stage.k), std::min(bandRows, stage.rectangle.bottom - row), depthOf(stage));
  }

  void multiplyRows(const Arguments<T>& arguments, const Stage& stage, std::int64_t top,
                    std::int64_t bottom, int thread) const {
    const auto a = a_.matrix(arguments.inputs[1 - inputOfB()] + aStarts_[stage.rectangle.matrix]);
    const auto c = c_.matrix(arguments.output + cStarts_[stage.rectangle.matrix]);
    const Panels<T> aPanels{arguments.buffer(packedA_, thread), aWidth, panelStride(aWidth)};
    const Panels<T> bPanels =
        panelsOfB(arguments, stage.rectangle.matrix, stage.k, stage.column, stage.owner);
    Product<T> product{.columns = columnsOf(stage),
                       .depth = depthOf(stage),
                       .aRows = aRows_.data(),
                       .aDepths = aDepths_.data(),
                       .b = {bPanels.data, bPanels.rowStride, bPanels.panelStride},
                       .cRows = cRows_.data(),
                       .cColumnStride = c.columnStride,
                       .accumulate = stage.k > 0,
                       .lookahead = &Lookahead::ofThisThread()};
    for (std::int64_t row = top; row < bottom; row += bandRows) {
      product.rows = std::min(bandRows, bottom - row);
      product.a = packsA() ? aPanels.data : a.from(row, stage.k).data;
      product.c = c.from(row, stage.column).data;
      if (packsA()) {
        multiplier_.pack(a.from(row, stage.k).transposed(), product.depth, product.rows, aPanels);
      }
      if (row == top && top == stage.rectangle.top) foreseeNextBlock(arguments, stage);
      foreseeNextBand(arguments, stage, row + bandRows);
      multiplier_.multiply(product);
    }
  }

  Multiplier<T> multiplier_ = Multiplier<T>::best();
  Stack a_, b_, c_;
  std::optional<program::LiveRows> live_;
  std::int64_t matrices_ = 0;
  /// How all the rows are shared out.
  struct {
    std::int64_t down, across;
    int threads;
  } grid_{};
  bool swapped_ = false;
  bool keepsB_ = false;
  int threads_ = 1;
  std::int64_t rectangleRows_ = 0;
  std::int64_t rectangleColumns_ = 0;
  CacheBlock block_{1, 1, 1};
  Shape aStarts_, bStarts_, cStarts_;
  Shape aRows_, aDepths_, cRows_;
  Scratch packedA_, packedB_;
};

template <class T>
std::unique_ptr<Routine<T>> planMatMul(const Binding& binding) {
  return std::make_unique<MatMulRoutine<T>>(binding);
}

}  // namespace

std::unique_ptr<Kernel> makeKernel(const program::MatMul&, const Binding& binding) {
  return bindRoutine(binding, planMatMul<float>, planMatMul<double>);
}

}  // namespace abele::cpu
