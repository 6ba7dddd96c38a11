#include "data/pictures/files.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "data/pictures/decoder.hpp"

namespace abele::data {
namespace {

/// Holds most headers, and what most cameras add behind a picture.
constexpr std::size_t pictureGlance = 1 << 13;

using DecoderMaker = std::unique_ptr<PictureDecoder> (*)(std::string_view bytes);

/// Null if no picture starts so.
DecoderMaker decoderFor(std::string_view start) {
  if (start.starts_with("\xff\xd8")) return jpegDecoder;
  if (start.starts_with("\x89PNG")) return pngDecoder;
  if (start.starts_with("RIFF") && start.find("WEBP", 8) == 8) return webpDecoder;
  return startsAsBmp(start) ? bmpDecoder : nullptr;
}

DecoderMaker requireDecoderFor(std::string_view start) {
  const DecoderMaker make = decoderFor(start);
  require(make != nullptr, "it is neither JPEG nor PNG nor WebP nor BMP; convert or remove it");
  return make;
}

void requireBelievable(const PictureDecoder& decoder, std::uint64_t fileSize) {
  const auto [height, width] = decoder.extent();
  requirePictureSize(height, width);
  require(decoder.leastFileSize() <= fileSize,
          "it is cut short: {} bytes cannot hold its {} x {} pixels", fileSize, height, width);
}

/// Reads more and more of the file into `start`, until that holds the header.
std::unique_ptr<PictureDecoder> decodeHeader(const File& file, std::string& start) {
  start = file.bytesAt(0, pictureGlance);
  const DecoderMaker make = requireDecoderFor(start);
  for (;;) {
    try {
      return make(start);
    } catch (const Error&) {
      if (start.size() == file.size()) throw;
    }
    const std::size_t count = std::min<std::uint64_t>(16 * start.size(), file.size());
    requireMemory(static_cast<double>(count), "its header");
    start = file.bytesAt(0, count);
  }
}

}  // namespace

bool isPicture(const std::string& path) {
  constexpr std::array extensions = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp"};
  const std::string extension = extensionOf(path);
  if (!extension.empty()) return std::ranges::count(extensions, extension) > 0;
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && ::access(path.c_str(), R_OK) == 0 &&
         decoderFor(File(path).bytesAt(0, pictureGlance)) != nullptr;
}

CheckedPicture checkPicture(const std::string& path) {
  const File file(path);
  return whileReading(path, [&] {
    std::string start;
    const std::unique_ptr<PictureDecoder> decoder = decodeHeader(file, start);
    requireBelievable(*decoder, file.size());
    const auto [height, width] = decoder->extent();
    // Four channels, a converted copy, and a progressive JPEG's coefficients.
    constexpr std::size_t bytesPerPixel = 12;
    const std::uint64_t tail = file.size() - std::min<std::uint64_t>(pictureGlance, file.size());
    return CheckedPicture{file.stamp(), file.size() + bytesPerPixel * height * width,
                          decoder->endsIn(file.bytesAt(tail, pictureGlance))};
  });
}

Picture readPicture(const std::string& path, const FileStamp& checked) {
  const File file(path);
  require(!file.stamp().showsWriteSince(checked), "'{}' has changed since it was listed", path);
  const std::string bytes = file.bytesAt(0, file.size());
  return whileReading(path, [&] {
    const std::unique_ptr<PictureDecoder> decoder = requireDecoderFor(bytes)(bytes);
    requireBelievable(*decoder, bytes.size());
    return decoder->read();
  });
}

}  // namespace abele::data
