#pragma once

#include <span>
#include <string_view>

namespace abele::codelets {

struct EmbeddedHeader {
  std::string_view path;
  std::string_view text;
};

/// The files under headers/. They are a part of the library, so it works wherever it is moved to.
std::span<const EmbeddedHeader> embeddedHeaders();

}  // namespace abele::codelets
