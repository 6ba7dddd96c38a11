// The scratch memory that kernels share.
//
// Each thread has a part of its own, at the same address in every kernel. A line that another core
// has used must be fetched from that core's cache before it can be written, and between chiplets or
// sockets that takes longer than a fetch from memory.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "abele/array.hpp"
#include "core/pages.hpp"
#include "core/shape.hpp"

namespace abele::cpu {

inline constexpr std::int64_t cacheLine = 64;

struct WorkspaceSize {
  std::int64_t sharedBytes = 0;
  /// All threads get as many as any kernel asks for, so this is for what a cache could hold.
  std::int64_t bytesPerThread = 0;
  int threads = 1;

  /// Grows to serve the other's kernel too.
  void cover(const WorkspaceSize& other) {
    sharedBytes = std::max(sharedBytes, roundUp(other.sharedBytes, cacheLine));
    bytesPerThread = std::max(bytesPerThread, roundUp(other.bytesPerThread, cacheLine));
    threads = std::max(threads, other.threads);
  }

  /// For `lanes` such kernels at once.
  WorkspaceSize times(int lanes) const {
    return {lanes * roundUp(sharedBytes, cacheLine), bytesPerThread, lanes * threads};
  }

  std::int64_t bytes() const { return threads * roundUp(bytesPerThread, cacheLine) + sharedBytes; }
  /// A workspace of some size is used so much that it is worth whole huge pages.
  std::int64_t paddedBytes() const {
    constexpr std::int64_t page = hugePageBytes;
    return bytes() < page / 8 ? bytes() : roundUp(bytes(), page);
  }
};

/// How many elements each operand lies beyond where its kernel was bound: the inputs, and then the
/// outputs. With these one kernel serves all the parts of a step.
class Shifts {
 public:
  Shifts() = default;
  explicit Shifts(const std::int64_t* byOperand) : byOperand_(byOperand) {}

  std::int64_t operator[](std::size_t operand) const {
    return byOperand_ != nullptr ? byOperand_[operand] : 0;
  }

 private:
  const std::int64_t* byOperand_ = nullptr;
};

/// What a kernel is given for one run. Its parts start on cache lines.
class Workspace {
 public:
  Workspace() = default;
  /// In `size.bytes()` of aligned memory.
  Workspace(std::byte* memory, const WorkspaceSize& size)
      : threads_(memory),
        stride_(roundUp(size.bytesPerThread, cacheLine)),
        shared_(memory + size.threads * stride_) {}

  std::byte* shared() const { return shared_; }
  std::byte* of(int thread) const { return threads_ + thread * stride_; }

  /// What one of the kernels gets that `size.times(lanes)` has made room for.
  Workspace lane(int index, const WorkspaceSize& size) const {
    Workspace part = *this;
    part.threads_ = of(index * size.threads);
    part.shared_ += size.times(index).sharedBytes;
    return part;
  }

  Shifts shifts;

 private:
  std::byte* threads_ = nullptr;
  std::int64_t stride_ = 0;
  std::byte* shared_ = nullptr;
};

/// A workspace with memory of its own, for a kernel outside a program.
class OwnedWorkspace : public Workspace {
 public:
  explicit OwnedWorkspace(const WorkspaceSize& size)
      : memory_(DataType::UINT8, {size.paddedBytes()}) {
    Workspace::operator=({memory_.bytes(), size});
  }

 private:
  Array memory_;
};

}  // namespace abele::cpu
