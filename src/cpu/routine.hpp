// MatMul, Conv and Pool are written once, for float and double. This makes kernels of them for
// every float type.

#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "core/shape.hpp"
#include "cpu/kernel.hpp"
#include "cpu/packings.hpp"

namespace abele::cpu {

/// Equal buffers, in the workspace or in the routine's packing.
struct Scratch {
  enum class Place { Shared, PerThread, Packing };

  std::int64_t offset = 0;
  std::int64_t bytesEach = 0;
  Place place = Place::Shared;
};

/// The memory of one run.
template <class T>
struct Arguments {
  std::array<const T*, 3> inputs{};
  T* output = nullptr;
  Workspace workspace;
  Packing* packing = nullptr;

  /// Those of a kernel with so many inputs, for one run: in this workspace, and by its shifts.
  Arguments in(const Workspace& given, std::size_t inputCount) const {
    Arguments moved = *this;
    for (std::size_t i = 0; i < inputCount; ++i) moved.inputs[i] += given.shifts[i];
    moved.output += given.shifts[inputCount];
    moved.workspace = given;
    return moved;
  }

  /// Calls `fill`, unless what that puts into the packed buffers is there already.
  template <class Fill>
  void pack(const Fill& fill) const {
    packing != nullptr ? packing->refresh(fill) : fill();
  }

  T* buffer(const Scratch& scratch, std::int64_t index = 0) const {
    if (scratch.place == Scratch::Place::PerThread) {
      return reinterpret_cast<T*>(workspace.of(static_cast<int>(index)) + scratch.offset);
    }
    std::byte* const block =
        scratch.place == Scratch::Place::Packing ? packing->storage() : workspace.shared();
    return reinterpret_cast<T*>(block + scratch.offset + index * scratch.bytesEach);
  }
};

/// What a routine packs of one input, and would like to find again.
struct PackingRequest {
  std::size_t input = 0;
  Shape form;
  /// With 0 it asks for nothing.
  std::int64_t bytes = 0;
};

/// A computation with one output, planned for shapes and strides but not for addresses.
template <class T>
class Routine {
 public:
  virtual ~Routine() = default;

  const WorkspaceSize& workspaceSize() const { return size_; }
  const PackingRequest& packingRequest() const { return request_; }
  /// As for a Kernel.
  virtual void setLiveRows(std::int64_t /*count*/) { bug("a routine that can skip rows"); }
  virtual void run(const Arguments<T>& arguments) const = 0;

 protected:
  /// Adds `count` aligned buffers to the workspace.
  Scratch reserve(std::int64_t elements, std::int64_t count = 1) {
    return append(size_.sharedBytes, elements, count, Scratch::Place::Shared);
  }

  Scratch reservePerThread(std::int64_t elements, int threads) {
    size_.threads = std::max(size_.threads, threads);
    return append(size_.bytesPerThread, elements, 1, Scratch::Place::PerThread);
  }

  /// Lets `other` run in this routine's workspace, once all else has been reserved.
  void makeRoomFor(const Routine& other) {
    size_.sharedBytes = std::max(size_.sharedBytes, other.size_.sharedBytes);
    size_.bytesPerThread = std::max(size_.bytesPerThread, other.size_.bytesPerThread);
    size_.threads = std::max(size_.threads, other.size_.threads);
  }

  /// From now on reservePacked keeps its buffers. Equal forms mean equal buffers.
  void keepPacking(std::size_t input, Shape form) { request_ = {input, std::move(form)}; }

  /// Buffers that depend on nothing but the input that is packed.
  Scratch reservePacked(std::int64_t elements, std::int64_t count = 1) {
    if (request_.form.empty()) return reserve(elements, count);
    return append(request_.bytes, elements, count, Scratch::Place::Packing);
  }

 private:
  static Scratch append(std::int64_t& end, std::int64_t elements, std::int64_t count,
                        Scratch::Place place) {
    const Scratch scratch{end, roundUp(elements * std::int64_t{sizeof(T)}, cacheLine), place};
    end += scratch.bytesEach * count;
    return scratch;
  }

  WorkspaceSize size_;
  PackingRequest request_;
};

/// Plans a routine from the operands' shapes and strides.
template <class T>
using Planner = std::function<std::unique_ptr<Routine<T>>(const Binding&)>;

/// 16-bit operands are widened into the workspace for the float routine, whose result is rounded.
std::unique_ptr<Kernel> bindRoutine(const Binding& binding, const Planner<float>& planFloat,
                                    const Planner<double>& planDouble);

/// The offset of every index, in row-major order.
Shape offsetsOf(const Shape& shape, const Shape& strides);

}  // namespace abele::cpu
