// Numbers of bytes as people write them.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace abele {

/// Such as "2G", "1.5GiB" or "800MB". As in coreutils, K, M, G and T are powers of 1024, unless B
/// follows them directly.
std::int64_t parseByteSize(std::string_view text);

/// Rounded up to whole M, as parseByteSize reads it.
std::string formatByteSize(std::int64_t bytes);

}  // namespace abele
