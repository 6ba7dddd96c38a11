// An .npz file is a zip archive of .npy files.

#include <unistd.h>
#include <zip.h>

#include <array>
#include <cstring>
#include <map>
#include <memory>

#include "abele/dataset.hpp"
#include "core/error_context.hpp"
#include "core/forks.hpp"
#include "core/wording.hpp"
#include "data/arrays/formats.hpp"
#include "data/arrays/npy.hpp"
#include "data/bounds.hpp"

namespace abele {
namespace {

constexpr std::string_view suffix = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive openArchive(const data::File& file, const std::string& path) {
  const int descriptor = file.duplicate();
  const auto alone = holdOffForks();  // libzip locks the time zone.
  Archive archive(zip_fdopen(descriptor, 0, nullptr), zip_discard);
  if (archive == nullptr) ::close(descriptor);
  require(archive != nullptr, "cannot read '{}': it is not an .npz file, or is cut short", path);
  return archive;
}

/// Follows the members through the file, because libzip does not say where their data lies.
class MemberWalk {
 public:
  explicit MemberWalk(const data::File& file) : file_(file) {}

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
  const data::File& file_;
  std::uint64_t offset_ = 0;
};

data::ByteReader readerOf(zip_t* archive, zip_uint64_t index) {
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

/// Members that overlap or lie about their sizes could inflate without end.
std::vector<zip_stat_t> listMembers(zip_t* archive, const data::File& file) {
  const auto alone = holdOffForks();  // A newer libzip locks it here.
  std::vector<zip_stat_t> members(zip_get_num_entries(archive, 0));
  std::uint64_t unclaimed = file.size();
  for (std::size_t index = 0; index < members.size(); ++index) {
    zip_stat_t& member = members[index];
    if (zip_stat_index(archive, index, 0, &member) != 0) fail("{}", zip_strerror(archive));
    require(member.comp_size <= unclaimed, "its members claim more bytes than the file has");
    unclaimed -= member.comp_size;
    require(member.size / data::greatestInflation <= member.comp_size,
            "{} claims to inflate from {} bytes to {}, which deflate cannot do", cited(member.name),
            member.comp_size, member.size);
  }
  return members;
}

data::NpyHeader headerOf(zip_t* archive, const zip_stat_t& member, const std::string& name) {
  require(member.comp_method == ZIP_CM_STORE || member.comp_method == ZIP_CM_DEFLATE,
          "it is not compressed by deflate, as NumPy does it");
  return data::readNpyHeader(readerOf(archive, member.index), member.size, name);
}

struct ArrayMember {
  zip_uint64_t index;
  data::NpyHeader header;
  /// Where its data lies, if it is large and not compressed, and so is read from the archive
  /// itself.
  std::optional<std::uint64_t> start;
};

data::Source readElements(zip_t* archive, const ArrayMember& member,
                          const std::shared_ptr<const data::File>& file) {
  const auto& [index, header, start] = member;
  const data::ByteReader read = readerOf(archive, index);
  data::readBytes(read, header.length);
  if (!start) return data::streamedArray(header.format, read);
  std::uint64_t found = 0;
  std::string block(1 << 20, '\0');
  for (std::size_t count = read(block); count > 0; count = read(block)) found += count;
  header.format.requireByteSize(found);  // Reading to the end has also tested the checksum.
  return data::storedArray(header.format, file, *start + header.length);
}

}  // namespace

void data::readNpz(const std::string& path, Dataset::Contents& contents) {
  const auto file = std::make_shared<const File>(path);
  const Archive archive = openArchive(*file, path);
  std::string name;
  const auto part = [&] { return fmt::format("cannot read {} in '{}'", cited(name), path); };

  MemberWalk walk(*file);
  std::map<std::string, ArrayMember> arrays;
  ArrayCosts costs;
  for (const auto& member : whileReading(path, [&] { return listMembers(archive.get(), *file); })) {
    const std::optional<std::uint64_t> start = walk.next(member);
    name = member.name;
    if (!name.ends_with(suffix)) continue;
    name.resize(name.size() - suffix.size());
    require(!arrays.contains(name) && !contents.refusals.contains(name),
            "'{}' has two arrays named {}", path, cited(name));
    withContext(part, [&] {
      try {
        const NpyHeader header = headerOf(archive.get(), member, name);
        const bool staysHere =
            start && member.comp_method == ZIP_CM_STORE && header.format.staysOnDisk();
        if (!staysHere) costs.addStreamed(header.format);
        arrays[name] = {member.index, header, staysHere ? start : std::nullopt};
      } catch (const NotNumbers& error) {
        contents.refusals[name] = fmt::format("{}: {}", part(), error.what());
      }
    });
  }
  whileReading(path, [&] { costs.requireRoom(); });
  for (const auto& array : arrays) {
    name = array.first;
    withContext(part, [&] {
      addNpyArray(array.second.header, readElements(archive.get(), array.second, file), name,
                  contents);
    });
  }
  file->requireUnchanged();
}

Arrays loadNpz(const std::string& path) {
  const auto contents = std::make_shared<Dataset::Contents>();
  data::readNpz(path, *contents);
  if (!contents->refusals.empty()) throw Error(contents->refusals.begin()->second);
  require(contents->classNames.empty(), "cannot read '{}' as numbers: it holds strings", path);
  return Dataset(contents).arrays();
}

}  // namespace abele
