// What the host does at a HostCall. Actions are plain data, so that an Executable can be stored.

#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>

#include "poplar/Engine.hpp"

namespace abele {

/// An Engine's side of the graph's HostInterface, for one replica.
struct HostConnections {
  std::map<std::string, poplar::StreamCallbackHandle> streams;
  std::map<std::string, poplar::HostCallbackHandle> functions;
  /// [repeats, elements].
  std::map<std::string, Array> remoteBuffers;
  std::ostream* printStream = nullptr;

  /// Throws if the buffer has no such row.
  std::span<std::byte> remoteRow(const std::string& handle, std::int64_t row) const;
};

/// The addresses of a HostCall's operands.
using HostInputs = std::span<const std::byte* const>;
using HostOutputs = std::span<std::byte* const>;

namespace host {

/// Fills the output from a stream or, if there is none, hands the input to it.
struct CopyStream {
  std::string handle;
};

/// The same for `count` rows of a remote buffer.
struct CopyRows {
  std::string handle;
  std::int64_t count = 1;
  /// Of the last input, which numbers the rows. Without one, it is row 0.
  std::optional<DataType> indexType;
};

struct CallFunction {
  std::string handle;
};

/// Prints the input.
struct Print {
  std::string title;
  DataType type = DataType::FLOAT;
  Shape shape;
  poplar::PrintTensorFmt format = poplar::PrintTensorFmt();
};

/// Throws, with the message or with the text of the input.
struct Stop {
  std::string step;
  std::variant<std::string, Print> reason;
};

/// Writes the cycles since the count that is its input or, without one, since an epoch.
struct ReadClock {
  double frequency = 0;
};

}  // namespace host

using HostAction = std::variant<host::CopyStream, host::CopyRows, host::CallFunction, host::Print,
                                host::Stop, host::ReadClock>;

void perform(const HostAction& action, HostConnections& connections, HostInputs inputs,
             HostOutputs outputs);

}  // namespace abele
