// JPEG and PNG files, which their contents tell apart. Errors name the file.

#pragma once

#include <cstddef>
#include <string>

#include "data/picture.hpp"

namespace abele::data {

/// Whether the name ends as that of a JPEG or PNG file does.
bool isNamedAsPicture(const std::string& path);

/// Checks the header, and returns about the most bytes that reading the picture will take.
std::size_t checkPicture(const std::string& path);

/// Upright, with 8 bits in each of its 1 to 4 channels.
Picture readPicture(const std::string& path);

}  // namespace abele::data
