// An .npz file is a zip archive of .npy files.

#include <zip.h>

#include <array>
#include <cstring>
#include <list>
#include <memory>
#include <ostream>
#include <set>

#include "abele/dataset.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "train/data/formats.hpp"
#include "train/data/npy.hpp"
#include "train/data/text.hpp"

namespace abele {
namespace {

constexpr std::string_view suffix = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using ZipSource = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

Archive openArchive(const std::string& path) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), ZIP_RDONLY, &code), zip_discard);
  require(archive != nullptr, "cannot read '{}': it is not an .npz file, or is cut short", path);
  return archive;
}

/// Follows the members through the file, because libzip does not say where their data lies.
class MemberWalk {
 public:
  explicit MemberWalk(const train::File& file) : file_(file) {}

  /// Where the next member's data starts, unless the archive is not laid out as NumPy does it.
  std::optional<std::uint64_t> next(const zip_stat_t& member) {
    constexpr std::size_t headerSize = 30;
    const std::string_view name = member.name;
    const std::string header = file_.bytesAt(offset_, headerSize + name.size());
    if (!header.starts_with("PK\3\4") || header.size() != headerSize + name.size() ||
        !header.ends_with(name)) {
      offset_ = file_.size();
      return std::nullopt;
    }
    std::array<std::uint16_t, 2> lengths{};  // Of the name and of the extra field.
    std::memcpy(lengths.data(), &header[headerSize - sizeof(lengths)], sizeof(lengths));
    const std::uint64_t start = offset_ + headerSize + lengths[0] + lengths[1];
    offset_ = start + member.comp_size;
    return start;
  }

 private:
  const train::File& file_;
  std::uint64_t offset_ = 0;
};

train::ByteReader readerOf(zip_t* archive, zip_uint64_t index) {
  zip_file_t* opened = zip_fopen_index(archive, index, 0);
  if (opened == nullptr) fail("{}", zip_strerror(archive));
  return [member = std::shared_ptr<zip_file_t>(opened, zip_fclose)](std::span<char> buffer) {
    // libzip stops short at the end of the data, and reports a bad checksum on the next call.
    std::size_t filled = 0;
    while (const auto count =
               zip_fread(member.get(), buffer.data() + filled, buffer.size() - filled)) {
      if (count < 0) fail("it is damaged ({})", zip_file_strerror(member.get()));
      filled += count;
    }
    return filled;
  };
}

/// A large member that is not compressed is read from the archive itself.
train::Source readElements(const train::NpyHeader& header, const train::ByteReader& read,
                           const std::shared_ptr<const train::File>& file,
                           std::optional<std::uint64_t> start) {
  if (!start || header.format.byteSize() <= train::largeArray) {
    return train::streamedArray(header.format, read);
  }
  std::uint64_t found = 0;
  std::string block(1 << 20, '\0');
  for (std::size_t count = read(block); count > 0; count = read(block)) found += count;
  header.format.requireByteSize(found);  // Reading to the end has also tested the checksum.
  return train::storedArray(header.format, file, *start + header.length);
}

/// Members that overlap or lie about their sizes could inflate without end.
std::vector<zip_stat_t> listMembers(zip_t* archive, const train::File& file,
                                    const std::string& path) {
  std::vector<zip_stat_t> members(zip_get_num_entries(archive, 0));
  std::uint64_t unclaimed = file.size();
  std::uint64_t held = 0;
  for (std::size_t index = 0; index < members.size(); ++index) {
    zip_stat_t& member = members[index];
    if (zip_stat_index(archive, index, 0, &member) != 0) {
      fail("cannot read '{}': {}", path, zip_strerror(archive));
    }
    require(member.comp_size <= unclaimed,
            "cannot read '{}': its members claim more bytes than the file has", path);
    unclaimed -= member.comp_size;
    require(member.size / train::greatestInflation <= member.comp_size,
            "cannot read '{}': {} claims to inflate from {} bytes to {}, which deflate cannot do",
            path, train::cited(member.name), member.comp_size, member.size);
    if (member.size <= train::largeArray) held += member.size;
  }
  train::requireMemory(held, fmt::format("unpacking '{}'", path));
  return members;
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
ZipSource zipped(const std::string& path, const Arrays& arrays) {
  ZipSource bytes(zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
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

void train::readNpz(const std::string& path, Dataset::Contents& contents) {
  const auto file = std::make_shared<const File>(path);
  const Archive archive = openArchive(path);
  MemberWalk walk(*file);
  std::set<std::string> names;
  for (const zip_stat_t& member : listMembers(archive.get(), *file, path)) {
    std::optional<std::uint64_t> start = walk.next(member);
    if (member.comp_method != ZIP_CM_STORE) start.reset();
    std::string name = member.name;
    if (!name.ends_with(suffix)) continue;
    name.resize(name.size() - suffix.size());
    require(names.insert(name).second, "'{}' has two arrays named '{}'", path, name);
    const auto explained = [&](const Error& error) {
      return fmt::format("cannot read '{}' in '{}': {}", name, path, error.what());
    };
    try {
      const ByteReader read = readerOf(archive.get(), member.index);
      const NpyHeader header = readNpyHeader(read, member.size, name);
      addNpyArray(header, readElements(header, read, file, start), name, contents);
    } catch (const NotNumbers& error) {
      contents.refusals[name] = explained(error);
    } catch (const Error& error) {
      throw Error(explained(error));
    }
  }
}

Arrays loadNpz(const std::string& path) {
  const auto contents = std::make_shared<Dataset::Contents>();
  train::readNpz(path, *contents);
  if (!contents->refusals.empty()) throw Error(contents->refusals.begin()->second);
  require(contents->classNames.empty(), "cannot read '{}' as numbers: it holds strings", path);
  return Dataset(contents).arrays();
}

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
