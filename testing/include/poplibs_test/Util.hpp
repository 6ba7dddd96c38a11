#pragma once

#include <boost/multi_array.hpp>
#include <cstddef>
#include <iostream>
#include <limits>
#include <poplar_test/Util.hpp>
#include <poplibs_support/MultiArray.hpp>
#include <random>
#include <string>
#include <vector>

namespace poplar {

/// Takes a type's C++ name or a short one, such as "uint" or "float16".
std::istream& operator>>(std::istream& stream, Type& type);

}  // namespace poplar

namespace poplibs_test::util {

using poplar_test::copy;

namespace detail {

/// Reads "{a,b}" or a bare number, and says which. Throws for a number outside the bounds.
bool readShape(std::istream& stream, long double lowest, long double highest,
               std::vector<long long>& values);

}  // namespace detail

/// A command-line option with a number for each dimension.
template <class T>
struct ShapeOption {
  ShapeOption() = default;
  ShapeOption(T value) : val{value}, canBeBroadcast(true) {}

  /// Repeats a bare number. A list stays as it is.
  void broadcast(std::size_t dimensions) {
    if (canBeBroadcast && !val.empty()) val.resize(dimensions, T(val.front()));
    canBeBroadcast = false;
  }

  const T& operator[](std::size_t index) const { return val.at(index); }
  const std::vector<T>& operator*() const { return val; }
  const std::vector<T>* operator->() const { return &val; }

  friend std::istream& operator>>(std::istream& stream, ShapeOption& option) {
    std::vector<long long> values;
    option.canBeBroadcast = detail::readShape(stream, std::numeric_limits<T>::lowest(),
                                              std::numeric_limits<T>::max(), values);
    option.val.assign(values.begin(), values.end());
    return stream;
  }

  friend std::ostream& operator<<(std::ostream& stream, const ShapeOption& option) {
    if (option.canBeBroadcast) return stream << option.val.front();
    stream << '{';
    for (std::size_t i = 0; i < option.val.size(); ++i)
      stream << (i > 0 ? "," : "") << option.val[i];
    return stream << '}';
  }

  std::vector<T> val;
  bool canBeBroadcast = false;
};

/// A value drawn from [lowest, highest), and then rounded to one that `type` holds.
double randomValue(const poplar::Type& type, double lowest, double highest, std::mt19937& engine);

template <class Array>
void writeRandomValues(const poplar::Target& /*target*/, const poplar::Type& type, Array& array,
                       double lowest, double highest, std::mt19937& engine) {
  const std::size_t count = poplar_test::detail::sizeOf(array, 0);
  for (std::size_t i = 0; i < count; ++i)
    array.data()[i] = randomValue(type, lowest, highest, engine);
}

/// Whether they are equal, both at most `relative` in magnitude, or apart by at most `absolute` or
/// `relative` times the smaller magnitude. NaN is close to nothing.
bool isClose(double actual, double expected, double relative, double absolute);

/// Prints the first 20 elements that are not close to standard error.
template <class Actual, class Expected>
bool checkIsClose(const std::string& name, const Actual& actual, const Expected& expected,
                  double relative, double absolute = 0) {
  const std::size_t count = poplar_test::detail::sizeOf(actual, 0);
  const std::size_t expectedCount = poplar_test::detail::sizeOf(expected, 0);
  if (count != expectedCount) {
    std::cerr << name << " has " << count << " elements, not " << expectedCount << '\n';
    return false;
  }
  constexpr std::size_t mostShown = 20;
  std::size_t mismatches = 0;
  for (std::size_t i = 0; i < count && mismatches < mostShown; ++i) {
    if (isClose(actual.data()[i], expected.data()[i], relative, absolute)) continue;
    ++mismatches;
    std::cerr << name << ": element " << i << " is " << actual.data()[i] << ", not "
              << expected.data()[i] << '\n';
  }
  return mismatches == 0;
}

}  // namespace poplibs_test::util
