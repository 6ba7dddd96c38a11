// The formats of pictures. Their errors do not name the file.

#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "data/pictures/picture.hpp"

namespace abele::data {

/// Making one reads the header, so the start of a file is enough for all but `read`.
class PictureDecoder {
 public:
  PictureDecoder() = default;
  PictureDecoder(const PictureDecoder&) = delete;
  PictureDecoder& operator=(const PictureDecoder&) = delete;
  virtual ~PictureDecoder() = default;

  /// The height and the width, as stored.
  virtual std::array<std::int64_t, 2> extent() const = 0;
  /// For an extent that is within the limits.
  virtual std::uint64_t leastFileSize() const = 0;
  /// Whether the last bytes of the file hold the mark that ends a picture, if the format has one.
  virtual bool endsIn(std::string_view tail) const = 0;
  /// Upright, with 8 bits in each of its 1 to 4 channels. Of an animation, the first frame.
  virtual Picture read() = 0;
};

// The bytes must outlive the decoder.
std::unique_ptr<PictureDecoder> jpegDecoder(std::string_view bytes);
std::unique_ptr<PictureDecoder> pngDecoder(std::string_view bytes);
std::unique_ptr<PictureDecoder> webpDecoder(std::string_view bytes);
std::unique_ptr<PictureDecoder> bmpDecoder(std::string_view bytes);

/// Two letters are all of its magic, so this looks further.
bool startsAsBmp(std::string_view bytes);

inline constexpr std::string_view exifMagic("Exif\0\0", 6);

/// `exif` may lack its magic, or be empty.
int orientationIn(std::string_view exif);

/// The unsigned number of up to four bytes, of which the lowest comes first.
std::uint32_t littleEndianAt(std::string_view bytes, std::size_t at, std::size_t width);

inline const unsigned char* unsignedBytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

}  // namespace abele::data
