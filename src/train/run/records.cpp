#include "train/run/records.hpp"

#include <algorithm>
#include <bit>
#include <ostream>
#include <set>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/limits.hpp"
#include "core/wording.hpp"
#include "data/bounds.hpp"
#include "train/run/checksum.hpp"

namespace abele::train {
namespace {

static_assert(std::endian::native == std::endian::little);

/// As in PNG, a transfer as text changes it.
constexpr std::string_view magic =
    "\x89"
    "AbeleCkpt\r\n";
constexpr std::uint32_t version = 1;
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

RecordReader::RecordReader(const File& file)
    : file_(file),
      next_(magic.size()),
      end_(static_cast<std::int64_t>(file.size()) - checksumSize) {
  require(file.bytesAt(0, magic.size()) == magic, "it is not a checkpoint of Abele's");
  const auto found = take<std::uint32_t>();
  require(found == version, "it is in version {} of the format, and this Abele reads version {}",
          found, version);
  // All that a run saves, it holds. So a larger file is not worth reading to its end.
  requireMemory(static_cast<double>(end_) - static_cast<double>(heldMemory()), "restoring it");
  verify();
  index();
}

void RecordReader::verify() const {
  constexpr std::int64_t blockSize = 1 << 18;
  Checksum checksum;
  for (std::int64_t at = 0; at < end_; at += blockSize) {
    const std::string block = file_.bytesAt(at, std::min(blockSize, end_ - at));
    checksum.add(block.data(), block.size());
  }
  std::uint32_t stored = 0;
  file_.read(end_, {reinterpret_cast<char*>(&stored), sizeof stored});
  require(stored == checksum.value(), "it is damaged or cut short: its checksum does not match");
}

/// Nothing is allocated before the file is known to be that large.
void RecordReader::index() {
  const auto takeCount = [&](std::int64_t bytesEach) {
    const std::int64_t count = take<std::uint32_t>();
    require(count <= remaining() / bytesEach, "it is damaged: a record runs past its end");
    return count;
  };
  while (remaining() > 0) {
    const std::int64_t length = takeCount(1);
    requireMemory(static_cast<double>(length), "the name of a record");
    std::string name(length, 0);
    take(name.data(), length);
    const DataType type = dataTypeFromOnnx(take<std::uint32_t>());
    const std::int64_t rank = takeCount(sizeof(std::int64_t));
    require(rank <= mostAxes, "{} has {} axes, and the limit is {}", cited(name), rank, mostAxes);
    Shape shape(rank);
    take(shape.data(), rank * sizeof(std::int64_t));
    const auto width = static_cast<std::int64_t>(sizeOf(type));
    const std::int64_t count = elementCount(shape);
    require(count <= remaining() / width, "it is damaged: {} runs past its end", cited(name));
    require(records_.emplace(name, Record{type, std::move(shape), next_}).second,
            "it is damaged: it has {} twice", cited(name));
    data::requireRoomToGrow(records_.size(), data::bytesPerEntry, "listing more of its records");
    next_ += count * width;
  }
}

Array RecordReader::read(const std::string& name, DataType type, std::size_t rank) const {
  const auto found = records_.find(name);
  require(
      found != records_.end() && found->second.type == type && found->second.shape.size() == rank,
      "it is damaged: it has no {} of the type {} and the rank {}", cited(name), type, rank);
  Array array(type, found->second.shape);
  file_.read(found->second.offset, {reinterpret_cast<char*>(array.bytes()), array.byteSize()});
  return array;
}

void RecordReader::take(void* destination, std::int64_t count) {
  require(count <= remaining(), "it is damaged or cut short");
  file_.read(next_, {static_cast<char*>(destination), static_cast<std::size_t>(count)});
  next_ += count;
}

template <class T>
T RecordReader::take() {
  T value{};
  take(&value, sizeof value);
  return value;
}

}  // namespace abele::train
