#include "data/arrays/npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <string_view>

#include "core/shape.hpp"
#include "core/wording.hpp"
#include "data/arrays/formats.hpp"
#include "data/bounds.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t longestHeader = 1 << 16;
constexpr std::string_view classNamesArray = "class_names";

struct TypeCode {
  std::string_view code;
  DataType type;
};

constexpr auto typeCodes = std::to_array<TypeCode>({
    {"b1", DataType::BOOL},
    {"i1", DataType::INT8},
    {"i2", DataType::INT16},
    {"i4", DataType::INT32},
    {"i8", DataType::INT64},
    {"u1", DataType::UINT8},
    {"u2", DataType::UINT16},
    {"u4", DataType::UINT32},
    {"u8", DataType::UINT64},
    {"f2", DataType::FLOAT16},
    {"f4", DataType::FLOAT},
    {"f8", DataType::DOUBLE},
});

/// The header's dictionary, without white space and with one kind of quote.
std::string readDictionary(const ByteReader& read) {
  const std::string start = readBytes(read, magic.size() + 2);
  require(start.size() == magic.size() + 2 && start.starts_with(magic), "it is not a NumPy array");
  const int version = static_cast<unsigned char>(start[magic.size()]);
  require(1 <= version && version <= 3, "version {} of NumPy's format is unknown", version);

  std::uint32_t length = 0;
  const std::size_t lengthSize = version == 1 ? 2 : 4;
  require(read({reinterpret_cast<char*>(&length), lengthSize}) == lengthSize,
          "its header is cut short");
  require(length <= longestHeader, "its header claims to be {} bytes long", length);
  std::string text = readBytes(read, length);
  require(text.size() == length, "its header is cut short");
  std::erase_if(text, [](char c) { return c == ' ' || c == '\n'; });
  std::ranges::replace(text, '"', '\'');
  return text;
}

/// The text that follows a key.
std::string_view valueOf(std::string_view dictionary, std::string_view key) {
  const std::string label = fmt::format("'{}':", key);
  const std::size_t position = dictionary.find(label);
  require(position != std::string_view::npos, "its header has no '{}'", key);
  return dictionary.substr(position + label.size());
}

/// `text` starts with a quoted code such as '<f4'.
DataType parseType(std::string_view text) {
  const auto* found = std::ranges::find_if(typeCodes, [&](const TypeCode& each) {
    return text.size() > 4 && text.substr(2, 2) == each.code && text[4] == '\'';
  });
  if (found != typeCodes.end()) return found->type;
  const auto whatItHolds = [&]() -> std::string_view {
    if (text.starts_with('[')) return "records";
    switch (text.size() > 2 ? text[2] : '?') {
      case 'O': return "Python objects (save names with astype(str))";
      case 'S':
      case 'U': return "strings";
      case 'c': return "complex numbers";
      default: return "an unknown type";
    }
  };
  fail<NotNumbers>("it holds {}, and Abele reads booleans, integers and floats of up to 64 bits",
                   whatItHolds());
}

/// `text` starts with a tuple such as (3,4) or (3,).
Shape parseShape(std::string_view text) {
  constexpr std::string_view broken = "the shape in its header is not a tuple of sizes";
  require(text.starts_with('('), "{}", broken);
  Shape shape;
  for (text.remove_prefix(1); !text.starts_with(')');) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), shape.emplace_back());
    require(error == std::errc(), "{}", broken);
    text = {end, text.end()};
    if (text.starts_with(',')) text.remove_prefix(1);
  }
  return shape;
}

/// Reads a quoted code such as '<U12' or '|S5'. Returns false for any other.
bool describeStrings(std::string_view type, NpyHeader& header) {
  std::int32_t width = 0;
  if (type.size() < 4 || (type[2] != 'U' && type[2] != 'S')) return false;
  std::from_chars(type.begin() + 3, type.end(), width);
  if (width <= 0) return false;
  const bool wide = type[2] == 'U';
  Shape& shape = header.format.shape;
  const std::int64_t count = elementCount(shape);
  require(!shape.empty() && shape.front() == count,
          "it holds strings in the shape {}, and names must be a list or a column", shape);
  header.encoding = !wide ? "UTF-8" : header.format.bigEndian ? "UTF-32BE" : "UTF-32LE";
  header.format = {DataType::UINT8, {count, std::int64_t{width} * (wide ? 4 : 1)}};
  return true;
}

std::string decodedName(std::string_view bytes, const std::string& encoding) {
  std::string name;
  require(decodeText(bytes, encoding, [&](std::string_view piece) { name += piece; }),
          "it holds a string that is not {}", encoding);
  return name.erase(name.find_last_not_of('\0') + 1);
}

}  // namespace

NpyHeader readNpyHeader(const ByteReader& read, std::uint64_t size, const std::string& name) {
  std::uint64_t length = 0;
  const std::string dictionary = readDictionary([&](std::span<char> buffer) {
    length += buffer.size();
    return read(buffer);
  });
  const std::string_view type = valueOf(dictionary, "descr");
  const std::string_view order = valueOf(dictionary, "fortran_order");
  require(order.starts_with("True") || order.starts_with("False"),
          "the order in its header is neither True nor False");
  NpyHeader header{.format = {.shape = parseShape(valueOf(dictionary, "shape")),
                              .bigEndian = type.starts_with("'>"),
                              .fortranOrder = order.starts_with("True")},
                   .length = length};
  const bool mayHoldNames = name == labelsArray || name == classNamesArray;
  if (!mayHoldNames || !describeStrings(type, header)) header.format.type = parseType(type);
  header.format.requireByteSize(size - std::min(size, length));
  return header;
}

void addNpyArray(const NpyHeader& header, const Source& elements, const std::string& name,
                 Dataset::Contents& contents) {
  if (header.encoding.empty()) {
    contents.sources[name] = elements;
    return;
  }
  const Array labels(DataType::INT64, {elements.rowCount()});
  const Array strings = elements.whole();
  const std::int64_t width = strings.shape().back();
  std::map<std::string_view, std::int64_t> numbers;
  std::vector<std::string> names;
  for (std::int64_t i = 0; i < labels.size(); ++i) {
    const std::string_view bytes(reinterpret_cast<char*>(strings.bytes()) + i * width, width);
    const auto [entry, isNew] = numbers.try_emplace(bytes, std::ssize(names));
    if (isNew) {
      names.push_back(decodedName(bytes, header.encoding));
      requireRoomToGrow(names.size(), bytesPerEntry + width, "listing more of its names");
    }
    require(!names[entry->second].empty(), "its string {} is empty", i);
    if (!isNew && name != labelsArray) fail("it lists {} twice", cited(names[entry->second]));
    labels.data<std::int64_t>()[i] = entry->second;
  }
  // Labels that are names need no list of them.
  if (name == labelsArray) contents.sources[name] = Source(labels);
  if (name == labelsArray || contents.classNames.empty()) contents.classNames = std::move(names);
}

void readNpy(const std::string& path, const std::string& name, Dataset::Contents& contents) {
  const auto file = std::make_shared<const File>(path);
  std::uint64_t offset = 0;
  const auto read = [&](std::span<char> buffer) {
    const std::size_t count =
        file->bytesAt(offset, buffer.size()).copy(buffer.data(), buffer.size());
    offset += count;
    return count;
  };
  whileReading(path, [&] {
    const NpyHeader header = readNpyHeader(read, file->size(), name);
    addNpyArray(header, storedArray(header.format, file, offset), name, contents);
  });
}

std::string npyHeader(const Array& array) {
  const auto* found = std::ranges::find(typeCodes, array.type(), &TypeCode::type);
  require(found != typeCodes.end(), "NumPy has no type for an array of {}", array.type());
  std::string text =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{})}}", found->code,
                  fmt::join(array.shape(), ", "), array.shape().size() == 1 ? "," : "");
  // The format asks for the elements to start at a multiple of 64.
  constexpr std::int64_t preamble = magic.size() + 4;
  text.resize(roundUp(preamble + std::ssize(text) + 1, 64) - preamble, ' ');
  text.back() = '\n';
  const std::string versionAndLength = {1, 0, static_cast<char>(text.size() & 0xff),
                                        static_cast<char>(text.size() >> 8)};
  return std::string(magic) + versionAndLength + text;
}

}  // namespace abele::data

namespace abele {

Array loadNpy(const std::string& path) {
  Dataset::Contents contents;
  data::readNpy(path, "", contents);
  return contents.sources.at("").whole();
}

}  // namespace abele
