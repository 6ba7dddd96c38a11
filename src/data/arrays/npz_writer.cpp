// An .npz file is written as numpy.savez does it: a zip archive of .npy files, not compressed.

#include <zip.h>

#include <array>
#include <list>
#include <memory>
#include <ostream>

#include "abele/dataset.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "data/arrays/npy.hpp"

namespace abele {
namespace {

using ZipSource = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

/// The header and the array must live until the archive is closed.
bool addMember(zip_t* archive, const std::string& name, std::string& header, const Array& array) {
  const std::array<zip_buffer_fragment_t, 2> parts = {{
      {reinterpret_cast<zip_uint8_t*>(header.data()), header.size()},
      {reinterpret_cast<zip_uint8_t*>(array.bytes()), array.byteSize()},
  }};
  zip_source_t* source = zip_source_buffer_fragment(archive, parts.data(), parts.size(), 0);
  const zip_int64_t index = zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_UTF_8);
  if (index < 0) zip_source_free(source);
  // With a fixed date, the same arrays make the same bytes.
  constexpr zip_uint16_t firstDayOf1980 = 1 << 5 | 1;
  return index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_dostime(archive, index, 0, firstDayOf1980, 0) == 0;
}

/// An archive in memory, because libzip cannot write to a stream.
ZipSource zipped(const std::string& path, const Arrays& arrays) {
  ZipSource bytes(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  zip_t* archive = zip_open_from_source(bytes.get(), ZIP_TRUNCATE, nullptr);
  if (archive == nullptr) throw std::bad_alloc();
  zip_source_keep(bytes.get());
  std::unique_ptr<zip_t, decltype(&zip_discard)> unclosed(archive, zip_discard);
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail("cannot write '{}': {}", path, zip_strerror(archive));
  };

  std::list<std::pair<std::string, Array>> members;
  for (const auto& [name, given] : arrays) {
    const Array array = given.type() == DataType::BFLOAT16 ? given.as(DataType::FLOAT) : given;
    members.emplace_back(data::npyHeader(array), array);
    check(addMember(archive, name + ".npy", members.back().first, array));
  }
  check(zip_close(archive) == 0);
  std::ignore = unclosed.release();
  return bytes;
}

}  // namespace

void saveNpz(const std::string& path, const Arrays& arrays) {
  require(!arrays.empty(), "cannot write '{}': there are no arrays to put in it", path);
  const ZipSource bytes = zipped(path, arrays);
  expect(zip_source_open(bytes.get()) == 0, "an archive in memory opens");
  writeFileAtomically(path, [&](std::ostream& stream) {
    std::array<char, 1 << 16> block;
    while (const auto count = zip_source_read(bytes.get(), block.data(), block.size())) {
      expect(count > 0, "an archive in memory reads");
      stream.write(block.data(), count);
    }
  });
}

}  // namespace abele
