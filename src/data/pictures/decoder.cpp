#include "data/pictures/decoder.hpp"

#include <libexif/exif-data.h>

#include <string>

#include "core/error.hpp"

namespace abele::data {

int orientationIn(std::string_view exif) {
  if (exif.empty()) return 1;
  const std::string marked = std::string(exif.starts_with(exifMagic) ? "" : exifMagic).append(exif);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(unsignedBytes(marked), marked.size()), exif_data_unref);
  if (!data) throw std::bad_alloc();
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

std::uint32_t littleEndianAt(std::string_view bytes, std::size_t at, std::size_t width) {
  require(at + width <= bytes.size(), "it is cut short");
  std::uint32_t number = 0;
  while (width > 0) number = number << 8 | unsignedBytes(bytes)[at + --width];
  return number;
}

}  // namespace abele::data
