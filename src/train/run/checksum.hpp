#pragma once

#include <zlib.h>

#include <cstddef>
#include <cstdint>

namespace abele::train {

/// The CRC-32 of zip and PNG.
class Checksum {
 public:
  void add(const void* bytes, std::size_t count) {
    // zlib takes a null pointer as a request to start again.
    if (count != 0) value_ = crc32_z(value_, static_cast<const Bytef*>(bytes), count);
  }
  std::uint32_t value() const { return static_cast<std::uint32_t>(value_); }

 private:
  uLong value_ = 0;
};

}  // namespace abele::train
