#include "poplar/host_actions.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <ostream>

#include "core/error.hpp"
#include "poplar/tensor_text.hpp"

namespace abele {
namespace {

using poplar::application_runtime_error;
using poplar::stream_connection_error;

struct Performer {
  HostConnections& connections;
  HostInputs inputs;
  HostOutputs outputs;

  void operator()(const host::CopyStream& copy) const {
    const auto found = connections.streams.find(copy.handle);
    require<stream_connection_error>(found != connections.streams.end(),
                                     "stream '{}' is not connected for this replica", copy.handle);
    // Callbacks of both directions take a void*.
    found->second.transfer(outputs.empty() ? const_cast<std::byte*>(inputs[0]) : outputs[0]);
  }

  void operator()(const host::CopyRows& copy) const {
    const Shape indices =
        copy.indexType
            ? Array::copyOf(*copy.indexType, {copy.count}, inputs.back()).toVector<std::int64_t>()
            : Shape{0};
    for (std::int64_t i = 0; i < copy.count; ++i) {
      const std::span row = connections.remoteRow(copy.handle, indices[i]);
      if (outputs.empty()) {
        std::copy_n(inputs[0] + i * row.size(), row.size(), row.begin());
      } else {
        std::ranges::copy(row, outputs[0] + i * row.size());
      }
    }
  }

  void operator()(const host::CallFunction& call) const {
    const auto found = connections.functions.find(call.handle);
    require<stream_connection_error>(found != connections.functions.end(),
                                     "host function '{}' is not connected", call.handle);
    found->second(std::vector<const void*>(inputs.begin(), inputs.end()),
                  std::vector<void*>(outputs.begin(), outputs.end()));
  }

  void operator()(const host::Print& print) const {
    *connections.printStream << textOf(print) << '\n';
  }

  void operator()(const host::Stop& stop) const {
    const auto* print = std::get_if<host::Print>(&stop.reason);
    const std::string why = print != nullptr ? textOf(*print) : std::get<std::string>(stop.reason);
    fail<application_runtime_error>("the program stopped at {}{}{}", stop.step,
                                    why.empty() ? "" : ": ", why);
  }

  void operator()(const host::ReadClock& clock) const {
    const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
    auto cycles = static_cast<std::uint64_t>(now.count() * clock.frequency);
    std::array<std::uint32_t, 2> words{};
    if (!inputs.empty()) std::memcpy(words.data(), inputs[0], sizeof words);
    cycles -= std::uint64_t{words[1]} << 32 | words[0];
    words = {static_cast<std::uint32_t>(cycles), static_cast<std::uint32_t>(cycles >> 32)};
    std::memcpy(outputs[0], words.data(), sizeof words);
  }

  std::string textOf(const host::Print& print) const {
    return tensorText(print.title, Array::copyOf(print.type, print.shape, inputs[0]), print.format);
  }
};

}  // namespace

std::span<std::byte> HostConnections::remoteRow(const std::string& handle, std::int64_t row) const {
  const auto found = remoteBuffers.find(handle);
  require<stream_connection_error>(found != remoteBuffers.end(), "there is no remote buffer '{}'",
                                   handle);
  const std::int64_t rows = found->second.shape()[0];
  require<application_runtime_error>(
      0 <= row && row < rows, "remote buffer '{}' has {} rows, and no row {}", handle, rows, row);
  const std::size_t bytes = found->second.byteSize() / rows;
  return {found->second.bytes() + row * bytes, bytes};
}

void perform(const HostAction& action, HostConnections& connections, HostInputs inputs,
             HostOutputs outputs) {
  std::visit(Performer{connections, inputs, outputs}, action);
}

}  // namespace abele
