#pragma once

#include <memory>

namespace abele {
struct ExecutableState;
}

namespace poplar {

/// A graph and its programs, compiled by compileGraph. An Engine consumes it.
class Executable {
 public:
  Executable();
  explicit Executable(std::unique_ptr<abele::ExecutableState> state);
  Executable(Executable&&) noexcept;
  Executable& operator=(Executable&&) noexcept;
  ~Executable();

 private:
  friend class Engine;

  std::unique_ptr<abele::ExecutableState> state_;
};

}  // namespace poplar
