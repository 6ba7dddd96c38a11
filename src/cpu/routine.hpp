// MatMul, Conv and Pool are written once, for float and double. This makes kernels of them for
// every float type.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "core/shape.hpp"
#include "cpu/kernel.hpp"

namespace abele::cpu {

/// Equal buffers in the workspace, usually one per thread.
struct Scratch {
  std::int64_t offset = 0;
  std::int64_t bytesEach = 0;
};

/// The memory of one run.
template <class T>
struct Arguments {
  std::array<const T*, 3> inputs{};
  T* output = nullptr;
  std::byte* workspace = nullptr;

  T* buffer(const Scratch& scratch, std::int64_t index = 0) const {
    return reinterpret_cast<T*>(workspace + scratch.offset + index * scratch.bytesEach);
  }
};

/// A computation with one output, planned for shapes and strides but not for addresses.
template <class T>
class Routine {
 public:
  virtual ~Routine() = default;

  std::int64_t workspaceBytes() const { return workspaceBytes_; }
  virtual void run(const Arguments<T>& arguments) const = 0;

 protected:
  /// Adds `count` aligned buffers to the workspace.
  Scratch reserve(std::int64_t elements, std::int64_t count = 1) {
    const Scratch scratch{workspaceBytes_, roundUp(elements * std::int64_t{sizeof(T)}, 64)};
    workspaceBytes_ += scratch.bytesEach * count;
    return scratch;
  }

 private:
  std::int64_t workspaceBytes_ = 0;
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
