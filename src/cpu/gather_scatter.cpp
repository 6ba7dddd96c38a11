#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <utility>

#include "core/element_types.hpp"
#include "core/error.hpp"
#include "cpu/kernel.hpp"
#include "cpu/lookahead.hpp"
#include "cpu/map/routines.hpp"
#include "cpu/threads.hpp"

namespace abele::cpu {
namespace {

using program::OutOfRange;

/// Distances in bytes through the table, the indices, and the values gathered or scattered.
struct Offsets {
  std::int64_t table = 0;
  std::int64_t indices = 0;
  std::int64_t values = 0;

  Offsets operator+(const Offsets& other) const {
    return {table + other.table, indices + other.indices, values + other.values};
  }
  Offsets operator*(std::int64_t n) const { return {table * n, indices * n, values * n}; }
  bool operator==(const Offsets&) const = default;
};

struct Loop {
  std::int64_t count = 1;
  Offsets step;
  /// Its count changes from run to run, so it merges with no other.
  bool isLive = false;
};

/// Pairs the values with the table's elements that the indices name, in runs that are dense in
/// both.
class Lookup {
 public:
  Lookup(const Binding& binding, const Operand& values, OutOfRange outOfRange)
      : name_(binding.name),
        table_(binding.inputs[0].data),
        indices_(binding.inputs[1].data),
        values_(values.data),
        indexType_(binding.inputs[1].type),
        entries_(binding.inputs[0].shape[0]),
        throws_(outOfRange != OutOfRange::Skip),
        lowest_(outOfRange == OutOfRange::FromEnd ? -entries_ : 0),
        mostThreads_(binding.threads) {
    const auto bytes = static_cast<std::int64_t>(sizeOf(values.type));
    const auto indexBytes = static_cast<std::int64_t>(sizeOf(indexType_));
    valueBytes_ = bytes;
    indexBytes_ = indexBytes;
    entryStride_ = binding.inputs[0].strides[0] * bytes;
    for (std::size_t axis = 0; axis < values.shape.size(); ++axis) {
      addLoop({values.shape[axis],
               {binding.inputs[0].strides[axis + 1] * bytes,
                binding.inputs[1].strides[axis] * indexBytes, values.strides[axis] * bytes},
               binding.live && binding.live->axis == static_cast<std::int64_t>(axis)});
    }
    if (loops_.empty()) loops_.emplace_back();
    denseRuns_ = loops_.back().step == Offsets{bytes, 0, bytes};

    readIndex_ = withElementType(indexType_, []<class T>() { return &readAs<T>; });
  }

  void setLiveRows(std::int64_t count) {
    std::ranges::find_if(loops_, &Loop::isLive)->count = count;
  }

  /// Calls `visit(table, values, count)` for each run, with a null table for an index that is
  /// skipped. With `ordered`, runs that may share an element are visited in order, by one thread.
  template <class Visit>
  void forEachRun(bool ordered, Shifts shifts, const Visit& visit) const {
    // The values are the third operand, of a Gather and of a Scatter alike.
    const Offsets start{shifts[0] * valueBytes_, shifts[1] * indexBytes_, shifts[2] * valueBytes_};
    // First, so that a step that throws has changed nothing.
    if (throws_) checkIndices(0, indices_ + start.indices);
    if (denseRuns_ && loops_.size() <= 2 && loops_[0].step.indices == 0) foreseeNextEntry(start);
    const auto shared = std::ranges::find_if(
        loops_, [&](const Loop& loop) { return !ordered || loop.step.table != 0; });
    if (shared == loops_.end()) {
      walk(0, start, {}, visit);
      return;
    }
    parallelFor(shared->count, threads(),
                [&](std::int64_t begin, std::int64_t end, int /*thread*/) {
                  walk(0, start, {&*shared, begin, end}, visit);
                });
  }

 private:
  /// The part of one loop that a thread takes.
  struct Share {
    const Loop* loop = nullptr;
    std::int64_t begin = 0;
    std::int64_t end = 0;
  };

  template <class T>
  static std::int64_t readAs(const std::byte* address) {
    const T index = *reinterpret_cast<const T*>(address);
    if constexpr (std::is_same_v<T, std::uint64_t>) {
      // It must not wrap to a negative index, which might be valid.
      return std::min<T>(index, std::numeric_limits<std::int64_t>::max());
    }
    return convert<std::int64_t>(index);
  }

  /// A lookup of one entry mostly lies in a loop, whose next turn takes the next.
  void foreseeNextEntry(const Offsets& start) const {
    constexpr std::int64_t mostBytes = 128 << 10;
    const std::int64_t index = readIndex_(indices_ + start.indices);
    const std::int64_t bytes = loops_.back().count * valueBytes_;
    const Loop runs = loops_.size() == 2 ? loops_[0] : Loop{};
    if (index < 0 || index >= entries_ || runs.count * bytes > mostBytes) return;
    Lookahead& lookahead = Lookahead::ofThisThread();
    const std::int64_t next = index + lookahead.stepOf(indices_, index);
    if (next != index && 0 <= next && next < entries_)
      lookahead.add(table_ + start.table + next * entryStride_, bytes, runs.count, runs.step.table);
  }

  int threads() const {
    std::int64_t points = 1;
    for (const Loop& loop : loops_) points *= loop.count;
    return threadsFor(denseRuns_ ? points / 2 : points * 8, mostThreads_);
  }

  void addLoop(Loop loop) {
    if (loop.count == 1) return;
    if (!loops_.empty() && !loop.isLive && !loops_.back().isLive &&
        loops_.back().step == loop.step * loop.count) {
      loop.count *= loops_.back().count;
      loops_.pop_back();
    }
    loops_.push_back(loop);
  }

  void checkIndices(std::size_t depth, const std::byte* indices) const {
    if (depth < loops_.size()) {
      const Loop& loop = loops_[depth];
      const std::int64_t distinct = loop.step.indices == 0 ? 1 : loop.count;
      for (std::int64_t i = 0; i < distinct; ++i)
        checkIndices(depth + 1, indices + i * loop.step.indices);
      return;
    }
    const std::int64_t index = readIndex_(indices);
    if (index >= lowest_ && index < entries_) return;
    const std::string text = indexType_ == DataType::UINT64
                                 ? std::to_string(*reinterpret_cast<const std::uint64_t*>(indices))
                                 : std::to_string(index);
    fail("{}: index {} is out of range: an axis of {} entries takes indices from {} to {}", name_,
         text, entries_, lowest_, entries_ - 1);
  }

  std::byte* entryAt(Offsets at) const {
    std::int64_t index = readIndex_(indices_ + at.indices);
    if (lowest_ <= index && index < 0) index += entries_;
    return index >= 0 && index < entries_ ? table_ + at.table + index * entryStride_ : nullptr;
  }

  template <class Visit>
  void walk(std::size_t depth, Offsets at, const Share& share, const Visit& visit) const {
    const Loop& loop = loops_[depth];
    const std::int64_t count = &loop == share.loop ? share.end - share.begin : loop.count;
    if (&loop == share.loop) at = at + loop.step * share.begin;
    if (depth + 1 < loops_.size()) {
      for (std::int64_t i = 0; i < count; ++i) walk(depth + 1, at + loop.step * i, share, visit);
    } else if (denseRuns_) {
      visit(entryAt(at), values_ + at.values, count);
    } else {
      for (std::int64_t i = 0; i < count; ++i, at = at + loop.step)
        visit(entryAt(at), values_ + at.values, 1);
    }
  }

  std::string name_;
  std::byte* table_;
  const std::byte* indices_;
  std::byte* values_;
  DataType indexType_;
  std::int64_t (*readIndex_)(const std::byte*);
  std::int64_t entries_;
  std::int64_t entryStride_;
  std::int64_t valueBytes_;
  std::int64_t indexBytes_;
  bool throws_;
  std::int64_t lowest_;
  int mostThreads_;
  std::vector<Loop> loops_;
  bool denseRuns_;
};

/// A single float, the commonest short run, is not worth a call.
void copyBytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  if (bytes == sizeof(float)) {
    std::memcpy(to, from, sizeof(float));
  } else {
    std::memcpy(to, from, bytes);
  }
}

class GatherKernel final : public Kernel {
 public:
  GatherKernel(const program::Gather& gather, const Binding& binding)
      : lookup_(binding, binding.outputs[0], gather.outOfRange),
        elementBytes_(sizeOf(binding.outputs[0].type)) {}

  void setLiveRows(std::int64_t count) override { lookup_.setLiveRows(count); }

  void run(const Workspace& workspace) override {
    lookup_.forEachRun(/*ordered=*/false, workspace.shifts,
                       [&](const std::byte* entry, std::byte* out, std::int64_t count) {
                         if (entry != nullptr) {
                           copyBytes(out, entry, count * elementBytes_);
                         } else {
                           std::memset(out, 0, count * elementBytes_);
                         }
                       });
  }

 private:
  Lookup lookup_;
  std::size_t elementBytes_;
};

class ScatterKernel final : public Kernel {
 public:
  ScatterKernel(const program::Scatter& scatter, const Binding& binding)
      : lookup_(binding, binding.inputs[2], scatter.outOfRange) {
    const DataType type = binding.inputs[0].type;
    elementBytes_ = sizeOf(type);
    if (scatter.reducer != program::Reducer::None)
      reducing_ = maps::reducing(scatter.reducer, type);
    widening_ = maps::widening(type);
    narrowing_ = maps::narrowing(type);
  }

  void setLiveRows(std::int64_t count) override { lookup_.setLiveRows(count); }

  void run(const Workspace& workspace) override {
    lookup_.forEachRun(/*ordered=*/true, workspace.shifts,
                       [&](std::byte* entry, const std::byte* updates, std::int64_t count) {
                         if (entry == nullptr) return;
                         if (reducing_.accumulate == nullptr) {
                           copyBytes(entry, updates, count * elementBytes_);
                         } else if (widening_) {
                           accumulateNarrow(entry, updates, count);
                         } else {
                           reducing_.accumulate(entry, updates, count);
                         }
                       });
  }

 private:
  /// For the types that are computed in a wider one.
  void accumulateNarrow(std::byte* entry, const std::byte* updates, std::int64_t count) const {
    constexpr std::int64_t chunk = 4 * maps::granule;
    alignas(64) std::array<std::byte, chunk * sizeof(std::int32_t)> narrow{};
    alignas(64) std::array<std::byte, chunk * sizeof(std::int64_t)> total;
    alignas(64) std::array<std::byte, chunk * sizeof(std::int64_t)> update;
    const maps::Source fromNarrow{narrow.data()};
    const maps::Source fromTotal{total.data()};
    for (std::int64_t done = 0; done < count; done += chunk) {
      const std::int64_t length = std::min(chunk, count - done);
      const std::size_t offset = done * elementBytes_;
      const std::size_t bytes = length * elementBytes_;
      std::memcpy(narrow.data(), entry + offset, bytes);
      widening_.run(total.data(), &fromNarrow, length);
      std::memcpy(narrow.data(), updates + offset, bytes);
      widening_.run(update.data(), &fromNarrow, length);
      reducing_.accumulate(total.data(), update.data(), length);
      narrowing_.run(narrow.data(), &fromTotal, length);
      std::memcpy(entry + offset, narrow.data(), bytes);
    }
  }

  Lookup lookup_;
  std::size_t elementBytes_;
  maps::Reducing reducing_;
  maps::Routine widening_;
  maps::Routine narrowing_;
};

}  // namespace

std::unique_ptr<Kernel> makeKernel(const program::Gather& gather, const Binding& binding) {
  return std::make_unique<GatherKernel>(gather, binding);
}

std::unique_ptr<Kernel> makeKernel(const program::Scatter& scatter, const Binding& binding) {
  return std::make_unique<ScatterKernel>(scatter, binding);
}

}  // namespace abele::cpu
