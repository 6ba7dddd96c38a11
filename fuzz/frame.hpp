// What the fuzzers share. README.md says how to run them.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "abele/error.hpp"

namespace abele::fuzz {

/// Runs `work`, and returns false if it refuses its input as a user's mistake: with an
/// abele::Error, which PopART's and Poplar's errors are too. Any other exception is a finding, and
/// ends the program: an InternalError, std::out_of_range, std::bad_alloc, or one of a library's
/// own.
template <class Work>
bool accepts(const Work& work) {
  try {
    work();
    return true;
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return false;
  }
}

inline std::string_view bytesOf(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// The value of `--name=value`, or nothing. libFuzzer passes over flags with two dashes.
inline std::string flag(const std::string& name, char** words) {
  const std::string start = "--" + name + "=";
  for (; *words != nullptr; ++words) {
    if (std::string_view(*words).starts_with(start)) return *words + start.size();
  }
  return {};
}

}  // namespace abele::fuzz
