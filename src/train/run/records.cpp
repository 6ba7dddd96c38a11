#include "train/run/records.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <vector>

#include "core/error.hpp"
#include "core/files.hpp"
#include "train/run/checksum.hpp"

namespace abele::train {
namespace {

static_assert(std::endian::native == std::endian::little);

/// As in PNG, a transfer as text changes it.
constexpr std::string_view magic =
    "\x89"
    "AbeleCkpt\r\n";
constexpr std::uint32_t version = 1;
constexpr std::int64_t headerSize = magic.size() + sizeof version;
constexpr std::int64_t checksumSize = sizeof(std::uint32_t);

}  // namespace

void writeRecords(const std::string& path, const std::function<void(const RecordSink&)>& fill) {
  writeFileAtomically(path, [&](std::ostream& file) {
    Checksum checksum;
    const auto put = [&](const void* bytes, std::size_t count) {
      checksum.add(bytes, count);
      file.write(static_cast<const char*>(bytes), static_cast<std::streamsize>(count));
    };
    const auto putWord = [&](std::uint32_t word) { put(&word, sizeof word); };
    put(magic.data(), magic.size());
    putWord(version);
    std::set<std::string> names;
    fill([&](const std::string& name, const Array& array) {
      expect(names.insert(name).second, "a checkpoint's records have distinct names");
      putWord(name.size());
      put(name.data(), name.size());
      putWord(static_cast<std::uint32_t>(array.type()));
      putWord(array.shape().size());
      put(array.shape().data(), array.shape().size() * sizeof(std::int64_t));
      put(array.bytes(), array.byteSize());
    });
    putWord(checksum.value());
  });
}

RecordReader::RecordReader(std::ifstream file) : file_(std::move(file)) {
  std::string start(magic.size(), 0);
  file_.read(start.data(), std::ssize(start));
  require(start == magic, "it is not a checkpoint of Abele's");
  end_ = file_.seekg(0, std::ios::end).tellg() - checksumSize;
  file_.seekg(magic.size());
  const auto found = take<std::uint32_t>();
  require(found == version, "it is in version {} of the format, and this Abele reads version {}",
          found, version);
  verify();
  index();
}

void RecordReader::verify() {
  Checksum checksum;
  std::vector<char> block(1 << 18);
  file_.seekg(0);
  while (const std::int64_t count = std::min(remaining(), std::ssize(block))) {
    take(block.data(), count);
    checksum.add(block.data(), count);
  }
  std::uint32_t stored = 0;
  file_.read(reinterpret_cast<char*>(&stored), checksumSize);
  require(file_ && stored == checksum.value(),
          "it is damaged or cut short: its checksum does not match");
}

/// Nothing is allocated before the file is known to be that large.
void RecordReader::index() {
  const auto takeCount = [&](std::int64_t bytesEach) {
    const std::int64_t count = take<std::uint32_t>();
    require(count <= remaining() / bytesEach, "it is damaged: a record runs past its end");
    return count;
  };
  for (file_.seekg(headerSize); remaining() > 0;) {
    std::string name(takeCount(1), 0);
    take(name.data(), std::ssize(name));
    const DataType type = dataTypeFromOnnx(take<std::uint32_t>());
    Shape shape(takeCount(sizeof(std::int64_t)));
    for (std::int64_t& size : shape) size = take<std::int64_t>();
    const auto width = static_cast<std::int64_t>(sizeOf(type));
    const std::int64_t count = elementCount(shape);
    require(count <= remaining() / width, "it is damaged: {:?} runs past its end", name);
    require(records_.emplace(name, Record{type, std::move(shape), file_.tellg()}).second,
            "it is damaged: it has {:?} twice", name);
    file_.seekg(count * width, std::ios::cur);
  }
}

Array RecordReader::read(const std::string& name, DataType type, std::size_t rank) {
  const auto found = records_.find(name);
  require(
      found != records_.end() && found->second.type == type && found->second.shape.size() == rank,
      "it is damaged: it has no {:?} of the type {} and the rank {}", name, type, rank);
  Array array(type, found->second.shape);
  file_.seekg(found->second.offset);
  take(array.bytes(), static_cast<std::int64_t>(array.byteSize()));
  return array;
}

std::int64_t RecordReader::remaining() { return end_ - file_.tellg(); }

void RecordReader::take(void* destination, std::int64_t count) {
  require(count <= remaining(), "it is damaged or cut short");
  require(file_.read(static_cast<char*>(destination), count).good(), "it cannot be read");
}

template <class T>
T RecordReader::take() {
  T value{};
  take(&value, sizeof value);
  return value;
}

}  // namespace abele::train
