#include "train/data/npy.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <string_view>

#include "core/error.hpp"
#include "core/shape.hpp"

namespace abele::train {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t longestHeader = 1 << 16;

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

struct Header {
  DataType type;
  bool bigEndian;
  bool fortranOrder;
  Shape shape;
};

std::string readBytes(const ByteReader& read, std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(read(bytes));
  return bytes;
}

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
      case 'O': return "Python objects";
      case 'S':
      case 'U': return "strings";
      case 'c': return "complex numbers";
      default: return "an unknown type";
    }
  };
  fail("it holds {}, and Abele reads booleans, integers and floats of up to 64 bits",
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

Header readHeader(const ByteReader& read) {
  const std::string dictionary = readDictionary(read);
  const std::string_view type = valueOf(dictionary, "descr");
  const std::string_view order = valueOf(dictionary, "fortran_order");
  require(order.starts_with("True") || order.starts_with("False"),
          "the order in its header is neither True nor False");
  return {.type = parseType(type),
          .bigEndian = type.starts_with("'>"),
          .fortranOrder = order.starts_with("True"),
          .shape = parseShape(valueOf(dictionary, "shape"))};
}

void swapBytes(const Array& array) {
  const std::size_t width = sizeOf(array.type());
  for (std::size_t offset = 0; offset < array.byteSize(); offset += width) {
    std::reverse(array.bytes() + offset, array.bytes() + offset + width);
  }
}

Array fromFortranOrder(const Array& stored) {
  const Shape& shape = stored.shape();
  const Shape strides = rowMajorStrides(shape);
  const std::size_t width = sizeOf(stored.type());
  Array array(stored.type(), shape);
  Shape index(shape.size());
  for (std::int64_t from = 0, to = 0; from < stored.size(); ++from) {
    std::copy_n(stored.bytes() + from * width, width, array.bytes() + to * width);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      to += strides[axis];
      if (++index[axis] < shape[axis]) break;
      to -= std::exchange(index[axis], 0) * strides[axis];
    }
  }
  return array;
}

Array readArray(const ByteReader& read) {
  const Header header = readHeader(read);
  const std::size_t bytes = elementCount(header.shape) * sizeOf(header.type);
  const std::size_t memory = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  require(bytes <= memory, "its shape {} takes {} bytes, which is more than this machine's memory",
          header.shape, bytes);

  const Array array(header.type, header.shape);
  const std::span elements(reinterpret_cast<char*>(array.bytes()), bytes);
  const std::size_t found = read(elements);
  require(found == bytes, "it is cut short: its shape {} takes {} bytes, and there are {}",
          header.shape, bytes, found);
  require(readBytes(read, 1).empty(), "it has more data than its shape {} holds", header.shape);

  if (header.type == DataType::BOOL) {
    for (char& element : elements) element = static_cast<char>(element != 0);
  }
  if (header.bigEndian) swapBytes(array);
  return header.fortranOrder ? fromFortranOrder(array) : array;
}

}  // namespace

Array readNpy(const ByteReader& read, const std::string& place) {
  try {
    return readArray(read);
  } catch (const Error& error) {
    fail("cannot read {}: {}", place, error.what());
  }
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

}  // namespace abele::train
