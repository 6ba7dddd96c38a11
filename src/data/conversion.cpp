#include "data/conversion.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/element_types.hpp"
#include "core/error.hpp"

namespace abele::data {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64, "it must hold any 64-bit integer");

std::vector<long double> exactValues(const Array& array) {
  std::vector<long double> values(array.size());
  withElementType(array.type(), [&]<class T>() {
    std::transform(array.data<T>(), array.data<T>() + array.size(), values.begin(),
                   convert<long double, T>);
  });
  return values;
}

}  // namespace

bool alwaysConvertible(DataType from, DataType to) {
  if (from == to || from == DataType::BOOL) return true;
  return sizeOf(from) < sizeOf(to) && (isFloat(to) || !isFloat(from)) &&
         (isSigned(to) || !isSigned(from));
}

void requireConvertible(const Array& array, DataType type, std::string_view place,
                        std::int64_t first) {
  if (alwaysConvertible(array.type(), type)) return;
  const bool mayRound = isFloat(array.type()) && isFloat(type);
  constexpr std::int64_t blockSize = 4096;
  const Array flat = array.reshaped({array.size()});
  for (std::int64_t begin = 0; begin < flat.size(); begin += blockSize) {
    const Array block = flat.rows(begin, std::min(begin + blockSize, flat.size()));
    const std::vector<long double> before = exactValues(block);
    const std::vector<long double> after = exactValues(block.as(type));
    for (std::int64_t i = 0; i < block.size(); ++i) {
      if (mayRound ? std::isinf(before[i]) == std::isinf(after[i]) : before[i] == after[i])
        continue;
      fail("{} must convert to {}, which cannot hold its element {}, {:.17g}", place, type,
           first + begin + i, static_cast<double>(before[i]));
    }
  }
}

}  // namespace abele::data
