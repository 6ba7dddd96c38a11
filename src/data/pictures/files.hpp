// Files of pictures, which their contents tell apart. Errors name the file.

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "data/file.hpp"
#include "data/pictures/picture.hpp"

namespace abele::data {

inline constexpr std::string_view pictureFormats = "JPEG, PNG, WebP or BMP";

/// Whether the name ends as that of a picture does, or has no extension and the file starts as one.
bool isPicture(const std::string& path);

struct CheckedPicture {
  FileStamp stamp;
  /// About the most bytes that reading it will take.
  std::size_t memory;
  /// Whether the mark that ends a picture is at or near the end of the file.
  bool hasEnd;
};

/// Reads only the header and the last bytes.
CheckedPicture checkPicture(const std::string& path);

/// Upright, with 8 bits in each of its 1 to 4 channels. Throws if it has changed since its check.
Picture readPicture(const std::string& path, const FileStamp& checked);

}  // namespace abele::data
