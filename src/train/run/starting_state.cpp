#include "train/run/starting_state.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

namespace abele::train {
namespace {

/// Null if there is no room. Unlike tmpfile it heeds TMPDIR, since /tmp may be memory.
std::FILE* openNamelessFile() {
  std::error_code ignored;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(ignored);
  return ::fdopen(::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600), "w+b");
}

}  // namespace

StartingState::StartingState(const Steps& steps)
    : steps_(steps), file_(openNamelessFile(), std::fclose) {
  // Writing past this limit would end the process.
  rlimit room{};
  ::getrlimit(RLIMIT_FSIZE, &room);
  for (const std::string& name : steps.state()) {
    const Array& values = steps.parameters().at(name).storage;
    const std::byte* bytes = values.bytes();
    const std::size_t size = values.byteSize();
    if (size == 0 || (bytes[0] == std::byte{0} && std::memcmp(bytes, bytes + 1, size - 1) == 0)) {
      zeros_.insert(name);
    } else {
      isWhole_ = isWhole_ && size <= room.rlim_cur && std::fwrite(bytes, size, 1, file_.get()) == 1;
      room.rlim_cur -= size;
    }
  }
  isWhole_ = isWhole_ && std::fflush(file_.get()) == 0;
  if (!isWhole_) file_.reset();
}

void StartingState::restore() const {
  constexpr const char* failure = "cannot read back the weights that the run started from";
  require(std::fseek(file_.get(), 0, SEEK_SET) == 0, failure);
  for (const std::string& name : steps_.state()) {
    const Array& values = steps_.parameters().at(name).storage;
    if (zeros_.contains(name)) {
      std::fill_n(values.bytes(), values.byteSize(), std::byte{0});
    } else {
      require(std::fread(values.bytes(), values.byteSize(), 1, file_.get()) == 1, failure);
    }
  }
}

}  // namespace abele::train
