#include "data/files_read.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <array>
#include <filesystem>

#include "data/contents.hpp"
#include "data/pictures/folder.hpp"

namespace abele::data {

void addFilesOf(const Dataset& data, UsedFiles& used) {
  const Dataset::Contents& contents = data.contents();
  for (const std::string& path : contents.files) used.addInput(path);
  if (const auto& folder = contents.folder)
    used.addInputs(contents.files.front(), {folder, &folder->paths});
}

std::string stampOf(const Dataset& data) {
  namespace fs = std::filesystem;
  uLong checksum = 0;
  const auto add = [&](std::uint64_t size, std::uint64_t time) {
    const std::array stamp = {size, time};
    checksum = crc32(checksum, reinterpret_cast<const Bytef*>(stamp.data()), sizeof stamp);
  };
  const Dataset::Contents& contents = data.contents();
  std::error_code ignored;
  for (const std::string& path : contents.files) {
    if (fs::is_regular_file(path, ignored))
      add(fs::file_size(path, ignored),
          fs::last_write_time(path, ignored).time_since_epoch().count());
  }
  if (contents.folder) {
    for (const FileStamp& picture : contents.folder->stamps) add(picture.size, picture.writeTime);
  }
  return fmt::format("{:08x}", checksum);
}

}  // namespace abele::data
