// MNIST's format: two zeros, a type, a rank, the sizes, and the elements, all big-endian.

#include <zlib.h>

#include <algorithm>
#include <map>

#include "data/arrays/formats.hpp"
#include "data/arrays/stored_array.hpp"
#include "data/bounds.hpp"

namespace abele::data {
namespace {

const std::map<char, DataType> types = {{0x08, DataType::UINT8}, {0x09, DataType::INT8},
                                        {0x0b, DataType::INT16}, {0x0c, DataType::INT32},
                                        {0x0d, DataType::FLOAT}, {0x0e, DataType::DOUBLE}};

ArrayFormat readHeader(const ByteReader& read) {
  const std::string magic = readBytes(read, 4);
  require(magic.size() == 4 && magic[0] == 0 && magic[1] == 0 && types.contains(magic[2]),
          "it is not an IDX file, which is the only kind that may be gzipped");
  ArrayFormat format{.type = types.at(magic[2]), .bigEndian = true};
  format.shape.resize(static_cast<unsigned char>(magic[3]));
  for (std::int64_t& size : format.shape) {
    const std::string bytes = readBytes(read, 4);
    require(bytes.size() == 4, "its header is cut short");
    for (const unsigned char byte : bytes) size = size << 8 | byte;
  }
  return format;
}

/// zlib passes through a file that is not gzipped.
std::size_t inflateInto(std::span<char> buffer, gzFile stream) {
  const std::size_t count = gzfread(buffer.data(), 1, buffer.size(), stream);
  int code = Z_OK;
  gzerror(stream, &code);
  require(code != Z_BUF_ERROR, "it is cut short");
  require(code == Z_OK, "it is damaged ({})", zError(code));
  return count;
}

}  // namespace

Source readIdx(const std::string& path) {
  const auto file = std::make_shared<const File>(path);
  return whileReading(path, [&] {
    const std::unique_ptr<gzFile_s, decltype(&gzclose)> stream(gzdopen(file->duplicate(), "rb"),
                                                               gzclose);
    if (stream == nullptr) throw std::bad_alloc();
    const ByteReader read = [&](std::span<char> buffer) {
      const std::size_t count = inflateInto(buffer, stream.get());
      file->requireUnchanged();
      return count;
    };
    const ArrayFormat format = readHeader(read);
    if (gzdirect(stream.get()) != 0) {
      const std::uint64_t start = 4 * (1 + format.shape.size());
      format.requireByteSize(file->size() - start);
      return storedArray(format, file, start);
    }
    require(format.byteSize() / greatestInflation <= file->size(),
            "its shape {} takes {} bytes, which {} cannot inflate to", format.shape,
            format.byteSize(), file->size());
    return streamedArray(format, read);
  });
}

}  // namespace abele::data
