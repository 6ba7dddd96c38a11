// MatMul, Conv and Pool are written once, for float and double. This makes kernels of them for
// every float type.

#pragma once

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

/// Equal buffers in the workspace, usually one per thread.
struct Scratch {
  std::int64_t offset = 0;
  std::int64_t bytesEach = 0;
  /// Whether they lie in the routine's packing instead.
  bool kept = false;
};

/// The memory of one run.
template <class T>
struct Arguments {
  std::array<const T*, 3> inputs{};
  T* output = nullptr;
  std::byte* workspace = nullptr;
  Packing* packing = nullptr;

  /// Calls `fill`, unless what that puts into the packed buffers is there already.
  template <class Fill>
  void pack(const Fill& fill) const {
    packing != nullptr ? packing->refresh(fill) : fill();
  }

  T* buffer(const Scratch& scratch, std::int64_t index = 0) const {
    std::byte* const block = scratch.kept ? packing->storage().bytes() : workspace;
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

  std::int64_t workspaceBytes() const { return workspaceBytes_; }
  const PackingRequest& packingRequest() const { return request_; }
  virtual void run(const Arguments<T>& arguments) const = 0;

 protected:
  /// Adds `count` aligned buffers to the workspace.
  Scratch reserve(std::int64_t elements, std::int64_t count = 1) {
    const Scratch scratch{workspaceBytes_, roundUp(elements * std::int64_t{sizeof(T)}, 64)};
    workspaceBytes_ += scratch.bytesEach * count;
    return scratch;
  }

  /// From now on reservePacked keeps its buffers. Equal forms mean equal buffers.
  void keepPacking(std::size_t input, Shape form) { request_ = {input, std::move(form)}; }

  /// Buffers that depend on nothing but the input that is packed.
  Scratch reservePacked(std::int64_t elements, std::int64_t count = 1) {
    if (request_.form.empty()) return reserve(elements, count);
    const Scratch scratch{request_.bytes, roundUp(elements * std::int64_t{sizeof(T)}, 64), true};
    request_.bytes += scratch.bytesEach * count;
    return scratch;
  }

 private:
  std::int64_t workspaceBytes_ = 0;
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
