#include "train/run/starting_state.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <cstring>

#include "core/error.hpp"

namespace abele::train {

StartingState::StartingState(const Steps& steps) : steps_(steps) {
  std::vector<std::string_view> parts;
  std::uint64_t total = 0;
  for (const std::string& name : steps.state()) {
    const Array& values = steps.parameters().at(name).storage;
    const auto* bytes = reinterpret_cast<const char*>(values.bytes());
    const std::size_t size = values.byteSize();
    if (size == 0 || (bytes[0] == 0 && std::memcmp(bytes, bytes + 1, size - 1) == 0)) {
      zeros_.insert(name);
    } else {
      total += parts.emplace_back(bytes, size).size();
    }
  }
  // Writing past this limit would end the process.
  rlimit room{};
  ::getrlimit(RLIMIT_FSIZE, &room);
  if (total > room.rlim_cur) return;
  try {
    file_ = data::File::temporary(total);
    for (const std::string_view part : parts) file_->append(part);
  } catch (const Error&) {
    file_.reset();  // Only the explanation of a divergence needs it.
  }
}

void StartingState::restore() const {
  std::uint64_t offset = 0;
  for (const std::string& name : steps_.state()) {
    const Array& values = steps_.parameters().at(name).storage;
    if (zeros_.contains(name)) {
      std::fill_n(values.bytes(), values.byteSize(), std::byte{0});
    } else {
      file_->read(offset, {reinterpret_cast<char*>(values.bytes()), values.byteSize()});
      offset += values.byteSize();
    }
  }
}

}  // namespace abele::train
