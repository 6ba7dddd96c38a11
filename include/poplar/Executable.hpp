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

  /// The bytes hold all that an Engine needs, compiled codelets too, so load only what you trust.
  /// Another process can read them if it has the same build of Abele. With any other, or if they
  /// are damaged, deserialize throws poplar_error. It reads no further than serialize wrote.
  void serialize(std::ostream& stream) const;
  static Executable deserialize(std::istream& stream);

  /// For Abele's own layers. Null if it is empty.
  std::unique_ptr<abele::ExecutableState>& state() { return state_; }

 private:
  std::unique_ptr<abele::ExecutableState> state_;
};

}  // namespace poplar
