#include "poputil/Broadcast.hpp"

#include "poplibs/checks.hpp"

namespace poputil {
namespace {

using abele::Shape;
using abele::shapeOf;
using poplar::Tensor;

void expandToRank(Tensor& tensor, std::size_t rank) {
  if (tensor.rank() < rank) tensor = tensor.expand(std::vector<std::size_t>(rank - tensor.rank()));
}

}  // namespace

void expandToMatchRanks(Tensor& a, Tensor& b) {
  expandToRank(a, b.rank());
  expandToRank(b, a.rank());
}

void broadcastToMatch(Tensor& a, const std::vector<std::size_t>& shape) {
  const auto both = abele::broadcastShape(shapeOf(a), Shape(shape.begin(), shape.end()));
  abele::poplibs::check(both.has_value(), "the shapes {} and {} cannot be broadcast together",
                        shapeOf(a), shape);
  expandToRank(a, both->size());
  for (unsigned axis = 0; axis < a.rank(); ++axis) {
    if (a.dim(axis) == 1) a = a.broadcast((*both)[axis], axis);
  }
}

void broadcastToMatch(Tensor& a, Tensor& b) {
  broadcastToMatch(a, b.shape());
  broadcastToMatch(b, a.shape());
}

void broadcastToMatch(Tensor& a, Tensor& b, Tensor& c) {
  broadcastToMatch(a, b);
  broadcastToMatch(a, c);
  broadcastToMatch(a, b);
}

bool canBroadcastToMatch(const Tensor& a, const Tensor& b) {
  return abele::broadcastShape(shapeOf(a), shapeOf(b)).has_value();
}

}  // namespace poputil
