#pragma once

#include <string>
#include <string_view>

namespace poplar {

/// A std::string_view that also converts to a std::string.
class StringRef : public std::string_view {
 public:
  using std::string_view::string_view;
  constexpr StringRef(std::string_view text) : std::string_view(text) {}
  StringRef(const std::string& text) : std::string_view(text) {}

  std::string cloneAsString() const { return {data(), size()}; }
  operator std::string() const { return cloneAsString(); }

  friend std::string operator+(StringRef a, StringRef b) {
    return a.cloneAsString().append(b.data(), b.size());
  }
};

}  // namespace poplar
