#include "data/rows/text_file.hpp"

#include <zlib.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

/// Reads a file from its start, and unpacks it if it is gzipped.
class Unpacker {
 public:
  Unpacker(const File& file, std::string path)
      : file_(file), path_(std::move(path)), isPacked_(file.bytesAt(0, 2) == "\x1f\x8b") {
    constexpr int withGzipHeader = 16;
    require(inflateInit2(&stream_, MAX_WBITS + withGzipHeader) == Z_OK, "cannot start zlib");
  }
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;
  ~Unpacker() { inflateEnd(&stream_); }

  bool isPacked() const { return isPacked_; }

  /// Fewer than `count` bytes only at the end.
  std::string next(std::size_t count) {
    if (!isPacked_) return nextStored(count);
    std::string bytes(count, '\0');
    stream_.next_out = reinterpret_cast<Bytef*>(bytes.data());
    stream_.avail_out = count;
    while (stream_.avail_out > 0) {
      if (stream_.avail_in == 0) {
        packed_ = nextStored(Spool::blockSize);
        stream_.next_in = reinterpret_cast<Bytef*>(packed_.data());
        stream_.avail_in = packed_.size();
      }
      if (status_ == Z_STREAM_END) {
        // Another member may follow, as bgzip and `cat` leave them.
        if (stream_.avail_in == 0) break;
        inflateReset(&stream_);
      }
      status_ = inflate(&stream_, Z_NO_FLUSH);
      require(status_ == Z_OK || status_ == Z_STREAM_END, "cannot read '{}': it is {}", path_,
              status_ == Z_BUF_ERROR ? "cut short" : "damaged");
    }
    bytes.resize(count - stream_.avail_out);
    return bytes;
  }

 private:
  std::string nextStored(std::size_t count) {
    std::string bytes = file_.bytesAt(offset_, count);
    offset_ += bytes.size();
    return bytes;
  }

  const File& file_;
  std::string path_;
  bool isPacked_;
  std::uint64_t offset_ = 0;
  std::string packed_;
  z_stream stream_{};
  int status_ = Z_OK;
};

}  // namespace

Text readText(const std::shared_ptr<File>& file, const std::string& path,
              const std::string& encoding) {
  constexpr std::string_view byteOrderMark = "\ufeff";
  Unpacker unpacker(*file, path);
  std::string bytes = unpacker.next(Spool::blockSize);
  const std::string name = !encoding.empty() ? encoding : startsAsUtf16(bytes) ? "UTF-16" : "UTF-8";
  const bool staysInFile =
      name == "UTF-8" && !unpacker.isPacked() && file->size() > Spool::blockSize;
  Spool spool = staysInFile
                    ? Spool(file, bytes.starts_with(byteOrderMark) ? byteOrderMark.size() : 0)
                    : Spool();

  std::size_t line = 1;
  std::size_t returns = 0;
  bool hasBackslash = false;
  bool isFirst = true;
  const auto take = [&](std::string_view piece) {
    if (std::exchange(isFirst, false) && piece.starts_with(byteOrderMark)) {
      piece.remove_prefix(byteOrderMark.size());
    }
    const std::size_t zero = piece.find('\0');
    line += std::ranges::count(piece.substr(0, zero), '\n');
    returns += std::ranges::count(piece, '\r');
    hasBackslash |= piece.find('\\') != std::string_view::npos;
    require(zero == std::string_view::npos,
            "'{}' has a zero byte in line {}, so it is damaged, or needs --encoding UTF-16LE", path,
            line);
    if (!staysInFile) whileReading(path, [&] { spool.append(piece); });
  };
  Decoder decoder(name);
  while (!bytes.empty()) {
    std::string_view rest = bytes;
    const bool isValid = decoder.decode(rest, take);
    const std::string more = isValid ? unpacker.next(Spool::blockSize) : "";
    require(rest.empty() || !more.empty(),
            "'{}' is not {} text in line {}; save it as UTF-8, or give its encoding, as in "
            "--encoding windows-1252",
            path, name, line);
    bytes = std::string(rest) + more;
  }
  if (!staysInFile) whileReading(path, [&] { spool.finish(); });
  return {std::move(spool), std::max(line, returns + 1), hasBackslash};
}

std::string unpackedStart(const std::string& path, std::size_t count) {
  const File file(path);
  return Unpacker(file, path).next(count);
}

}  // namespace abele::data
