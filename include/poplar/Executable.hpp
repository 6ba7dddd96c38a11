#pragma once

#include <iosfwd>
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

  /// Both throw poplar_error: an Executable holds functions of the process that compiled it.
  void serialize(std::ostream& stream) const;
  static Executable deserialize(std::istream& stream);

 private:
  friend class Engine;

  std::unique_ptr<abele::ExecutableState> state_;
};

}  // namespace poplar
