#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <poplibs_test/Pass.hpp>
#include <poplibs_test/TempDir.hpp>
#include <poplibs_test/Util.hpp>
#include <string_view>
#include <system_error>

#include "poplibs/checks.hpp"

using abele::poplibs::check;

TempDir TempDir::create() {
  std::string path = std::filesystem::absolute("poplibs_test_XXXXXX");
  if (mkdtemp(path.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), path);
  return TempDir(path);
}

TempDir::~TempDir() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

std::istream& poplar::operator>>(std::istream& stream, Type& type) {
  static const std::map<std::string, Type> types{{"half", HALF},
                                                 {"float16", HALF},
                                                 {"float", FLOAT},
                                                 {"float32", FLOAT},
                                                 {"quarter", QUARTER},
                                                 {"bool", BOOL},
                                                 {"char", CHAR},
                                                 {"schar", SIGNED_CHAR},
                                                 {"uchar", UNSIGNED_CHAR},
                                                 {"short", SHORT},
                                                 {"ushort", UNSIGNED_SHORT},
                                                 {"int", INT},
                                                 {"uint", UNSIGNED_INT},
                                                 {"unsigned", UNSIGNED_INT},
                                                 {"longlong", LONGLONG},
                                                 {"ulonglong", UNSIGNED_LONGLONG}};
  std::string word;
  stream >> word;
  check(types.contains(word), "'{}' is not a type; examples are half, float and uint", word);
  type = types.at(word);
  return stream;
}

namespace poplibs_test {
namespace {

constexpr auto passNames = std::to_array<std::string_view>({"fwd", "bwd", "wu", "all"});

}  // namespace

std::ostream& operator<<(std::ostream& stream, Pass pass) {
  return stream << passNames.at(static_cast<std::size_t>(pass));
}

std::istream& operator>>(std::istream& stream, Pass& pass) {
  std::string word;
  stream >> word;
  const auto* found = std::ranges::find(passNames, word);
  check(found != passNames.end(), "'{}' is not a pass; they are {}", word, passNames);
  pass = static_cast<Pass>(found - passNames.begin());
  return stream;
}

namespace util {

bool detail::readShape(std::istream& stream, long double lowest, long double highest,
                       std::vector<long long>& values) {
  const auto takes = [&](char expected) {
    return (stream >> std::ws).peek() == expected && stream.get() == expected;
  };
  const auto readNumber = [&] {
    long long value = 0;
    stream >> std::ws >> value;
    check(!stream.fail() && lowest <= value && value <= highest,
          "a shape is a number from {} to {}, or a list of them such as {{1,2}}", lowest, highest);
    values.push_back(value);
  };
  if (!takes('{')) {
    readNumber();
    return true;
  }
  if (takes('}')) return false;
  do {
    readNumber();
  } while (takes(','));
  check(takes('}'), "the shape that starts with {} lacks its closing brace", values);
  return false;
}

double randomValue(const poplar::Type& type, double lowest, double highest, std::mt19937& engine) {
  const double value = std::uniform_real_distribution(lowest, highest)(engine);
  if (type == poplar::HALF) return static_cast<float>(abele::Half(value));
  if (type == poplar::FLOAT) return static_cast<float>(value);
  return type.isFloatingPoint() ? value : std::floor(value);
}

bool isClose(double actual, double expected, double relative, double absolute) {
  const double a = std::abs(actual);
  const double e = std::abs(expected);
  const double apart = std::abs(actual - expected);
  return actual == expected || (a <= relative && e <= relative) || apart <= absolute ||
         (std::isfinite(apart) && apart <= relative * std::min(a, e));
}

}  // namespace util
}  // namespace poplibs_test
