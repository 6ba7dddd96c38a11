// Runs a Map's code over its points, block by block, and reduces the blocks.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "cpu/kernel.hpp"
#include "cpu/map/code.hpp"
#include "cpu/threads.hpp"

namespace abele::cpu {
namespace maps {
namespace {

using program::Map;

/// Long enough to hide the cost of an instruction's call, and short enough for the first-level
/// cache.
constexpr std::int64_t usualBlock = 512;
constexpr std::int64_t longestBlock = 1024;

/// A length of block that is a multiple of `period`, and if it can be, of what a link takes at
/// once.
std::int64_t blockFor(std::int64_t period) {
  std::int64_t unit = std::lcm(period, stripe / 2);
  if (unit > 2 * longestBlock) unit = std::lcm(period, granule);
  if (unit > 2 * longestBlock) unit = period;
  return std::max<std::int64_t>(usualBlock / unit, 1) * unit;
}

/// Blocks that hold whole periods of as many broadcast inputs as can be, which are then loaded
/// once.
std::int64_t blockFor(const std::vector<Operand>& inputs) {
  std::int64_t common = 1;
  for (const Operand& input : inputs) {
    const std::int64_t period = Walk(input).period();
    if (period > 0 && period <= longestBlock && std::lcm(common, period) <= longestBlock) {
      common = std::lcm(common, period);
    }
  }
  return blockFor(common);
}

/// What one live row adds to a Map's work.
struct RowShare {
  RowShare(const Map& map, const Binding& binding)
      : points(binding.live ? map.size() / binding.live->bound : 0), threads(binding.threads) {}

  std::int64_t points;
  /// The most that all rows may use.
  int threads;
};

class PointwiseKernel final : public Kernel {
 public:
  PointwiseKernel(const Map& map, const Binding& binding)
      : size_(map.size()),
        block_(blockFor(binding.inputs)),
        code_(assemble(map, binding, {block_, block_})),
        threads_(threadsFor(code_.cycles(size_), binding.threads)),
        row_(map, binding) {}

  void setLiveRows(std::int64_t count) override {
    size_ = count * row_.points;
    threads_ = threadsFor(code_.cycles(size_), row_.threads);
  }

  WorkspaceSize workspaceSize() const override { return {0, code_.frameBytes, threads_}; }

  void run(const Workspace& workspace) override {
    const auto prepare = [&](auto, auto, int thread) {
      code_.prepare(workspace.of(thread), workspace.shifts);
    };
    const auto work = [&](std::int64_t begin, std::int64_t end, int thread) {
      for (std::int64_t first = begin * block_; first < end * block_; first += block_) {
        code_.run(workspace.of(thread), workspace.shifts, first, std::min(block_, size_ - first));
      }
    };
    balancedFor(ceilDiv(size_, block_), threads_, prepare, work);
  }

 private:
  std::int64_t size_;
  std::int64_t block_;
  Code code_;
  int threads_;
  RowShare row_;
};

/// A costly function of one 16-bit value, worked out for every such value beforehand.
class TableKernel final : public Kernel {
 public:
  static bool suits(const Map& map, const Binding& binding) {
    const auto isOneDenseRun = [](const std::vector<Operand>& operands) {
      return operands.size() == 1 && sizeOf(operands[0].type) == sizeof(Bits) &&
             operands[0].strides == Shape{1};
    };
    return map.size() >= 2 * entries && isOneDenseRun(binding.inputs) &&
           isOneDenseRun(binding.outputs) &&
           assemble(map, binding, {usualBlock, usualBlock}).cycles(granule) > 2 * granule;
  }

  TableKernel(Map map, Binding binding)
      : size_(map.size()),
        input_(binding.inputs[0].as<const Bits>()),
        output_(binding.outputs[0].as<Bits>()),
        threads_(threadsFor(size_, binding.threads)),
        table_(entries) {
    std::iota(table_.begin(), table_.end(), Bits{0});
    map.extent = {.outer = entries};
    for (Operand* operand : {binding.inputs.data(), binding.outputs.data()}) {
      operand->data = reinterpret_cast<std::byte*>(table_.data());
      operand->shape = {entries};
    }
    binding.threads = 1;
    PointwiseKernel fill(map, binding);
    fill.run(OwnedWorkspace(fill.workspaceSize()));
  }

  void run(const Workspace& workspace) override {
    const Bits* const input = input_ + workspace.shifts[0];
    Bits* const output = output_ + workspace.shifts[1];
    parallelFor(size_, threads_, [&](std::int64_t begin, std::int64_t end, int /*thread*/) {
      const Bits* table = table_.data();
#pragma GCC unroll 8
      for (std::int64_t i = begin; i < end; ++i) output[i] = table[input[i]];
    });
  }

 private:
  using Bits = std::uint16_t;
  static constexpr std::int64_t entries = 1 << 16;

  std::int64_t size_;
  const Bits* input_;
  Bits* output_;
  int threads_;
  std::vector<Bits> table_;
};

/// How a reduction is cut up. It depends on the extent alone, and so does the order of combining.
///
/// A slab is the [reduced, inner] points of one outer index. If slabs are short, a block holds
/// whole ones. Otherwise a slab is cut down into segments and across into strips. The blocks of
/// each part are combined point by point, the rows of that total are folded into one, and last the
/// segments.
struct Partition {
  explicit Partition(const Map::Extent& extent) {
    const std::int64_t slab = extent.reduced * extent.inner;
    wholeSlabs = slab <= longestBlock;
    if (wholeSlabs) {
      blocking = {blockFor(slab), blockFor(slab)};
      return;
    }
    strips = ceilDiv(extent.inner, longestBlock);
    width = strips == 1 ? extent.inner : roundUp(ceilDiv(extent.inner, strips), granule);
    strips = ceilDiv(extent.inner, width);
    blockRows = strips == 1 ? blockFor(width) / width : 1;

    // With as many segments as blocks in each, rounding errors have the shortest way to grow.
    constexpr std::int64_t fewestBlocks = 16;
    const auto root = static_cast<std::int64_t>(std::sqrt(ceilDiv(extent.reduced, blockRows)));
    segmentRows = blockRows * std::max(root, fewestBlocks);
    segments = ceilDiv(extent.reduced, segmentRows);

    blocking.longest = blockRows * width;
    blocking.alignment = std::gcd(blocking.longest, blockRows * extent.inner);
    if (extent.outer > 1) blocking.alignment = std::gcd(blocking.alignment, slab);
  }

  Blocking blocking;
  bool wholeSlabs = false;
  std::int64_t strips = 1;
  std::int64_t width = 0;
  std::int64_t blockRows = 0;
  std::int64_t segments = 1;
  std::int64_t segmentRows = 0;
};

class ReducingKernel final : public Kernel {
 public:
  ReducingKernel(const Map& map, const Binding& binding)
      : extent_(map.extent),
        size_(map.size()),
        parts_(extent_),
        code_(assemble(map, binding, parts_.blocking)),
        threads_(threadsFor(code_.cycles(size_), binding.threads)),
        row_(map, binding),
        withinRows_(extent_.outer > 1) {
    threadBytes_ = code_.frameBytes;
    const auto newRegister = [&] {
      const std::int64_t bytes = roundUp(parts_.blocking.longest, granule) * sizeof(double);
      return std::exchange(threadBytes_, threadBytes_ + bytes);
    };
    folded_ = newRegister();
    narrowed_ = newRegister();
    for (std::size_t i = 0; i < map.results.size(); ++i) {
      if (map.results[i].reducer == program::Reducer::None) continue;
      const Operand& output = binding.outputs[i];
      const Walk walk(output, binding.inputs.size() + i);
      const auto same = std::ranges::find_if(outputs_, [&](const Output& other) {
        const Map::Result& result = map.results[other.result];
        return result.node == map.results[i].node && result.reducer == map.results[i].reducer;
      });
      if (same != outputs_.end()) {
        same->walks.push_back(walk);
        continue;
      }
      const auto valueBytes = static_cast<std::int64_t>(sizeOf(computedAs(output.type)));
      outputs_.push_back({i,
                          {walk},
                          reducing(map.results[i].reducer, output.type),
                          narrowing(output.type),
                          valueBytes,
                          newRegister(),
                          partialBytes_});
      if (parts_.segments > 1) {
        partialBytes_ +=
            roundUp(extent_.outer * parts_.segments * extent_.inner, granule) * valueBytes;
      }
    }
  }

  WorkspaceSize workspaceSize() const override { return {partialBytes_, threadBytes_, threads_}; }

  void setLiveRows(std::int64_t count) override {
    size_ = count * row_.points;
    threads_ = threadsFor(code_.cycles(size_), row_.threads);
    if (withinRows_) {
      extent_.outer = size_ / (extent_.reduced * extent_.inner);
    } else {
      extent_.reduced = size_ / extent_.inner;
      if (!parts_.wholeSlabs) parts_.segments = ceilDiv(extent_.reduced, parts_.segmentRows);
    }
  }

  void run(const Workspace& workspace) override {
    const std::int64_t allStrips = extent_.outer * parts_.strips;
    const std::int64_t tasks =
        parts_.wholeSlabs ? ceilDiv(size_, parts_.blocking.longest) : allStrips * parts_.segments;
    const auto prepare = [&](auto, auto, int thread) {
      code_.prepare(workspace.of(thread), workspace.shifts);
    };
    balancedFor(tasks, threads_, prepare, [&](std::int64_t begin, std::int64_t end, int thread) {
      for (std::int64_t task = begin; task < end; ++task) {
        if (parts_.wholeSlabs) {
          reduceSlabs(workspace.of(thread), workspace.shifts, task);
        } else {
          reduceSegment(workspace.of(thread), workspace.shifts, workspace.shared(), task);
        }
      }
    });
    if (parts_.segments == 1) return;
    const int threads = threadsFor(partialBytes_ / granule, threads_);
    parallelFor(allStrips, threads, [&](std::int64_t begin, std::int64_t end, int thread) {
      for (std::int64_t i = begin; i < end; ++i) {
        joinSegments(workspace.of(thread), workspace.shifts, workspace.shared(),
                     stripAt(i / parts_.strips, i % parts_.strips));
      }
    });
  }

 private:
  struct Output {
    std::size_t result;
    /// Equal reductions are done once.
    std::vector<Walk> walks;
    Reducing reducing;
    Routine narrowing;
    std::int64_t valueBytes;
    /// Offsets of its running total in a frame, and of its segments' totals in the workspace.
    std::int64_t total;
    std::int64_t partials;
  };

  /// Consecutive elements of the reduced outputs.
  struct Strip {
    std::int64_t first;
    std::int64_t width;
  };

  Strip stripAt(std::int64_t slab, std::int64_t strip) const {
    const std::int64_t column = strip * parts_.width;
    return {slab * extent_.inner + column, std::min(parts_.width, extent_.inner - column)};
  }

  /// A strip's segments lie one after another.
  std::byte* partialOf(std::byte* partials, const Output& output, Strip strip,
                       std::int64_t segment) const {
    const std::int64_t index = strip.first * parts_.segments + segment * strip.width;
    return partials + output.partials + index * output.valueBytes;
  }

  void reduceSlabs(std::byte* frame, Shifts shifts, std::int64_t block) const {
    const std::int64_t first = block * parts_.blocking.longest;
    const std::int64_t count = std::min(parts_.blocking.longest, size_ - first);
    code_.run(frame, shifts, first, count);
    const Map::Extent extent{count / (extent_.reduced * extent_.inner), extent_.reduced,
                             extent_.inner};
    for (const Output& output : outputs_) {
      foldAndStore(frame, shifts, output, code_.valuesOf(frame, output.result), extent,
                   first / extent_.reduced);
    }
  }

  void reduceSegment(std::byte* frame, Shifts shifts, std::byte* partials,
                     std::int64_t task) const {
    const std::int64_t slab = task / (parts_.segments * parts_.strips);
    const std::int64_t segment = task / parts_.strips % parts_.segments;
    const Strip strip = stripAt(slab, task % parts_.strips);
    const std::int64_t top = strip.first + slab * (extent_.reduced - 1) * extent_.inner;
    const std::int64_t begin = segment * parts_.segmentRows;
    const std::int64_t end = std::min(begin + parts_.segmentRows, extent_.reduced);

    for (std::int64_t row = begin; row < end; row += parts_.blockRows) {
      const std::int64_t count = std::min(parts_.blockRows, end - row) * strip.width;
      code_.run(frame, shifts, top + row * extent_.inner, count);
      for (const Output& output : outputs_) {
        const std::byte* values = code_.valuesOf(frame, output.result);
        if (row == begin) {
          std::memcpy(frame + output.total, values, count * output.valueBytes);
        } else {
          output.reducing.accumulate(frame + output.total, values, count);
        }
      }
    }
    const Map::Extent extent{1, std::min(parts_.blockRows, end - begin), strip.width};
    for (const Output& output : outputs_) {
      if (parts_.segments == 1) {
        foldAndStore(frame, shifts, output, frame + output.total, extent, strip.first);
      } else {
        output.reducing.fold(partialOf(partials, output, strip, segment), frame + output.total,
                             extent);
      }
    }
  }

  void joinSegments(std::byte* frame, Shifts shifts, std::byte* partials, Strip strip) const {
    for (const Output& output : outputs_) {
      foldAndStore(frame, shifts, output, partialOf(partials, output, strip, 0),
                   {1, parts_.segments, strip.width}, strip.first);
    }
  }

  void foldAndStore(std::byte* frame, Shifts shifts, const Output& output, const std::byte* values,
                    Map::Extent extent, std::int64_t first) const {
    const std::int64_t count = extent.outer * extent.inner;
    const Source folded{frame + folded_};
    output.reducing.fold(folded.data, values, extent);
    if (output.narrowing) output.narrowing.run(frame + narrowed_, &folded, count);
    for (const Walk& walk : output.walks) {
      walk.store(first, count, shifts, output.narrowing ? frame + narrowed_ : folded.data);
    }
  }

  Map::Extent extent_;
  std::int64_t size_;
  Partition parts_;
  Code code_;
  int threads_;
  RowShare row_;
  bool withinRows_;
  std::vector<Output> outputs_;
  /// The threads share the segments' totals, and each has a frame with more registers.
  std::int64_t partialBytes_ = 0;
  std::int64_t threadBytes_ = 0;
  std::int64_t folded_ = 0;
  std::int64_t narrowed_ = 0;
};

}  // namespace
}  // namespace maps

std::unique_ptr<Kernel> makeKernel(const program::Map& map, const Binding& binding) {
  if (map.reduces()) return std::make_unique<maps::ReducingKernel>(map, binding);
  if (binding.live) return std::make_unique<maps::PointwiseKernel>(map, binding);
  if (maps::TableKernel::suits(map, binding)) {
    return std::make_unique<maps::TableKernel>(map, binding);
  }
  Binding tiled = binding;
  maps::tileTransposes(tiled);
  return std::make_unique<maps::PointwiseKernel>(map, tiled);
}

}  // namespace abele::cpu
