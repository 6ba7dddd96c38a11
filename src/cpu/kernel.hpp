#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "cpu/workspace.hpp"
#include "program/operations.hpp"

namespace abele::cpu {

class Packings;

/// A region whose variable has been given an address.
struct Operand {
  /// The element at index (0, 0, ...). Null for an Index variable.
  std::byte* data = nullptr;
  DataType type = DataType::FLOAT;
  Shape shape;
  Shape strides;
  /// For an Index variable, the value at index (0, 0, ...).
  std::int64_t firstIndex = 0;
  /// Set if what a kernel packs of it can serve other runs or other kernels.
  Packings* packings = nullptr;

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

/// All that a kernel is told, once, before its first run.
struct Binding {
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  /// The most threads that it may use.
  int threads = 1;
  /// The step's name, for errors.
  std::string name;
  /// The operands are one of this many parts of the step's, and must give the bits of the whole.
  std::int64_t parts = 1;
  /// If set, the kernel is told how many rows are live before each run.
  std::optional<program::LiveRows> live = std::nullopt;
};

/// A step bound to its memory, with every decision taken. Running it allocates nothing.
///
/// The kernel of a step that falls into parts (program/parts.hpp) is bound to the first part. It
/// runs all of them, several at once, so it must obey the workspace's shifts and keep no state.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// Scratch memory that run() needs. Kernels share it, so it keeps nothing between runs.
  virtual WorkspaceSize workspaceSize() const { return {}; }
  /// For a binding with live rows: the next runs take this many, which is at least 1.
  virtual void setLiveRows(std::int64_t /*count*/) { bug("a kernel that can skip rows"); }
  virtual void run(const Workspace& workspace) = 0;
};

std::unique_ptr<Kernel> makeKernel(const program::Map& map, const Binding& binding);
std::unique_ptr<Kernel> makeKernel(const program::MatMul& matMul, const Binding& binding);
std::unique_ptr<Kernel> makeKernel(const program::Conv& conv, const Binding& binding);
std::unique_ptr<Kernel> makeKernel(const program::Pool& pool, const Binding& binding);
std::unique_ptr<Kernel> makeKernel(const program::Gather& gather, const Binding& binding);
std::unique_ptr<Kernel> makeKernel(const program::Scatter& scatter, const Binding& binding);
std::unique_ptr<Kernel> makeKernel(const program::Vertices& vertices, const Binding& binding);
std::unique_ptr<Kernel> makeKernel(const program::Sort& sort, const Binding& binding);
std::unique_ptr<Kernel> makeKernel(const program::Scan& scan, const Binding& binding);

}  // namespace abele::cpu
