#pragma once

#include <boost/random/uniform_int_distribution.hpp>
#include <boost/random/uniform_real_distribution.hpp>
#include <cstddef>
#include <random>
#include <string>

namespace popart {

using DefaultRandomEngine = std::mt19937;

// Unlike the standard library's, Boost's distributions give the same numbers everywhere.
template <class T>
using UniformRealDistribution = boost::random::uniform_real_distribution<T>;
template <class T>
using UniformIntDistribution = boost::random::uniform_int_distribution<T>;

/// Lower-case letters that differ from call to call, such as a scratch file's name needs.
inline std::string randomString(std::size_t length) {
  std::random_device source;
  UniformIntDistribution<int> letters('a', 'z');
  std::string text(length, ' ');
  for (char& letter : text) letter = static_cast<char>(letters(source));
  return text;
}

}  // namespace popart
