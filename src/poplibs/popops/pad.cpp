#include "popops/Pad.hpp"

#include <algorithm>

#include "poplibs/checks.hpp"

namespace popops {
namespace {

using abele::poplibs::check;
using poplar::Graph;
using poplar::Tensor;
using Amounts = std::vector<std::ptrdiff_t>;

/// `before(x, n)` gives n elements to put before x.
template <class Before>
Tensor padded(const Tensor& tensor, std::ptrdiff_t lower, std::ptrdiff_t upper, unsigned dimension,
              const Before& before) {
  const auto length = static_cast<std::ptrdiff_t>(tensor.dim(dimension));
  const std::ptrdiff_t begin = std::max<std::ptrdiff_t>(-lower, 0);
  const std::ptrdiff_t end = length + std::min<std::ptrdiff_t>(upper, 0);
  check(begin <= end, "pad: {} and {} cut more than the {} elements of dimension {}", lower, upper,
        length, dimension);
  std::vector parts{tensor.slice(begin, end, dimension)};
  if (lower > 0) parts.insert(parts.begin(), before(tensor, lower));
  if (upper > 0) parts.push_back(before(tensor.reverse(dimension), upper).reverse(dimension));
  return concat(parts, dimension);
}

void requireAmounts(const Tensor& tensor, const Amounts& lower, const Amounts& upper) {
  check(lower.size() == upper.size() && lower.size() <= tensor.rank(),
        "pad: the amounts {} and {} do not suit a tensor of shape {}", lower, upper,
        tensor.shape());
}

}  // namespace

Tensor pad(Graph& graph, const Tensor& tensor, std::ptrdiff_t lower, std::ptrdiff_t upper,
           unsigned dimension, double value) {
  return padded(tensor, lower, upper, dimension, [&](const Tensor& x, std::size_t count) {
    std::vector<std::size_t> shape = x.shape();
    shape[dimension] = count;
    Tensor filler = graph.addConstant(x.elementType(), shape, value, "padding");
    graph.setTileMapping(filler, 0);
    return filler;
  });
}

Tensor pad(const Tensor& tensor, std::ptrdiff_t lower, std::ptrdiff_t upper, unsigned dimension,
           padding::Type type) {
  return padded(tensor, lower, upper, dimension, [&](const Tensor& x, std::size_t count) {
    const bool reflects = type == padding::Type::REFLECT;
    check(x.dim(dimension) > (reflects ? count : 0),
          "pad: dimension {} of {} is too short to give {} elements of padding", dimension,
          x.shape(), count);
    return reflects ? x.slice(1, count + 1, dimension).reverse(dimension)
                    : x.slice(0, 1, dimension).broadcast(count, dimension);
  });
}

Tensor pad(Graph& graph, const Tensor& tensor, const Amounts& lower, const Amounts& upper,
           double value) {
  requireAmounts(tensor, lower, upper);
  Tensor result = tensor;
  for (unsigned i = 0; i < lower.size(); ++i)
    result = pad(graph, result, lower[i], upper[i], i, value);
  return result;
}

Tensor pad(const Tensor& tensor, const Amounts& lower, const Amounts& upper, padding::Type type) {
  requireAmounts(tensor, lower, upper);
  Tensor result = tensor;
  for (unsigned i = 0; i < lower.size(); ++i) result = pad(result, lower[i], upper[i], i, type);
  return result;
}

}  // namespace popops
