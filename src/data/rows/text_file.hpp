// From a file's bytes to text: unpacking and decoding.

#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "data/rows/spool.hpp"

namespace abele::data {

struct Text {
  /// In UTF-8, without a byte-order mark.
  Spool spool;
  std::size_t lines;
  bool hasBackslash;
};

/// The file may be gzipped. With no `encoding` it is UTF-8, or UTF-16 with a byte-order mark.
Text readText(const std::shared_ptr<File>& file, const std::string& path,
              const std::string& encoding);

inline bool startsAsUtf16(std::string_view bytes) {
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
}

/// The first bytes of a file, or of what it unpacks to if it is gzipped.
std::string unpackedStart(const std::string& path, std::size_t count);

}  // namespace abele::data
