// An .npz file is a zip archive of .npy files.

#include <zip.h>

#include <array>
#include <fstream>
#include <list>
#include <memory>

#include "abele/dataset.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "train/data/npy.hpp"

namespace abele {
namespace {

constexpr std::string_view suffix = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Member = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;
using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

Archive openArchive(const std::string& path) {
  openFile(path);  // It says better than libzip why a file cannot be opened.
  int code = 0;
  Archive archive(zip_open(path.c_str(), ZIP_RDONLY, &code), zip_discard);
  require(archive != nullptr, "cannot read '{}': it is not an .npz file, or is cut short", path);
  return archive;
}

Array readMember(zip_t* archive, zip_int64_t index, const std::string& place) {
  const Member member(zip_fopen_index(archive, index, 0), zip_fclose);
  if (!member) fail("cannot read {}: {}", place, zip_strerror(archive));
  const auto read = [&](std::span<char> buffer) {
    // libzip stops short at the end of the data, and reports a bad checksum on the next call.
    std::size_t filled = 0;
    while (const auto count =
               zip_fread(member.get(), buffer.data() + filled, buffer.size() - filled)) {
      if (count < 0) fail("it is damaged ({})", zip_file_strerror(member.get()));
      filled += count;
    }
    return filled;
  };
  return train::readNpy(read, place);
}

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
Source zipped(const std::string& path, const Arrays& arrays) {
  Source bytes(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  zip_t* archive = zip_open_from_source(bytes.get(), ZIP_TRUNCATE, nullptr);
  if (archive == nullptr) throw std::bad_alloc();
  zip_source_keep(bytes.get());
  Archive unclosed(archive, zip_discard);
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail("cannot write '{}': {}", path, zip_strerror(archive));
  };

  std::list<std::pair<std::string, Array>> members;
  for (const auto& [name, given] : arrays) {
    const Array array = given.type() == DataType::BFLOAT16 ? given.as(DataType::FLOAT) : given;
    members.emplace_back(train::npyHeader(array), array);
    check(addMember(archive, name + std::string(suffix), members.back().first, array));
  }
  check(zip_close(archive) == 0);
  std::ignore = unclosed.release();
  return bytes;
}

}  // namespace

Arrays loadNpz(const std::string& path) {
  const Archive archive = openArchive(path);
  Arrays arrays;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* file = zip_get_name(archive.get(), index, 0);
    if (file == nullptr) fail("cannot read '{}': {}", path, zip_strerror(archive.get()));
    std::string name = file;
    if (!name.ends_with(suffix)) continue;
    name.resize(name.size() - suffix.size());
    require(!arrays.contains(name), "'{}' has two arrays named '{}'", path, name);
    arrays[name] = readMember(archive.get(), index, fmt::format("'{}' in '{}'", name, path));
  }
  return arrays;
}

void saveNpz(const std::string& path, const Arrays& arrays) {
  require(!arrays.empty(), "cannot write '{}': there are no arrays to put in it", path);
  const Source bytes = zipped(path, arrays);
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
