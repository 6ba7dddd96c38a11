#include "train/steps/finiteness.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace abele::train {
namespace {

template <class T>
Finiteness finitenessOf(std::span<const T> values) {
  const auto odd = std::ranges::find_if(values, [](T x) { return !std::isfinite(x); });
  if (odd == values.end()) return Finiteness::Finite;
  const bool hasNaN = std::any_of(odd, values.end(), [](T x) { return std::isnan(x); });
  return hasNaN ? Finiteness::NaN : Finiteness::Infinite;
}

}  // namespace

Finiteness finitenessOf(const Array& array) {
  if (!isFloat(array.type())) return Finiteness::Finite;
  const auto count = static_cast<std::size_t>(array.size());
  if (array.type() == DataType::DOUBLE) return finitenessOf<double>({array.data<double>(), count});
  return finitenessOf<float>({array.as(DataType::FLOAT).data<float>(), count});
}

}  // namespace abele::train
