#include "popart/lowering/lowering.hpp"
#include "popart/ops/elementwise.hpp"
#include "popart/ops/families.hpp"
#include "popart/ops/window.hpp"
#include "poplibs/dense.hpp"

namespace abele::ops {
namespace {

using Pass = program::Conv::Pass;

/// A convolution ties three tensors together, and each pass makes one of them from the other two.
Value convolve(Pass pass, Value first, Value second, const Shape& shape, Attributes attributes) {
  attributes["pass"] = static_cast<std::int64_t>(pass);
  attributes["shape"] = shape;
  return call("Convolution", {first, second}, std::move(attributes));
}

Pass passOf(const Node& n) { return static_cast<Pass>(n.integer("pass")); }

Values convolutionGradient(const Node& n, Value dy) {
  const Value a = n.input(0);
  const Value b = n.input(1);
  const auto of = [&](Value input, Pass pass, Value first, Value second) {
    return convolve(pass, first, second, input.shape(), n.attributes());
  };
  switch (passOf(n)) {
    case Pass::Forward:
      return {of(a, Pass::InputGradient, dy, b), of(b, Pass::WeightGradient, dy, a)};
    case Pass::InputGradient:
      return {of(a, Pass::Forward, dy, b), of(b, Pass::WeightGradient, a, dy)};
    case Pass::WeightGradient:
      return {of(a, Pass::Forward, b, dy), of(b, Pass::InputGradient, a, dy)};
  }
  bug("a known pass");
}

const Operator convolution{
    .name = "Convolution",
    .domain = ownDomain,
    .inputs = {2},
    .infer =
        [](const Node& n) {
          requireFloat(n.input(0));
          requireSameType(n.input(0), n.input(1));
          return TensorInfo(n.input().type(), n.ints("shape"));
        },
    .gradient = convolutionGradient,
    .lower =
        [](const Node& n, Lowering& l) {
          const program::Conv conv{passOf(n),
                                   windowOf(n, fieldOf(n.input().shape()), n.ints("kernel_shape")),
                                   n.integer("group")};
          return poplibs::convolve(l.graph, conv, l.inputs[0], l.inputs[1], n.output().shape(),
                                   l.program, l.name);
        },
    .inputOrder =
        [](const Node& n, std::size_t input) {
          const std::int64_t rank = n.input().rank();
          const bool isWeights = input == 1 && passOf(n) != Pass::WeightGradient;
          return isWeights ? poplibs::weightOrder(rank) : poplibs::activationOrder(rank);
        },
    .isProduct = true,
};

Value conv(const Node& n) {
  const Value x = n.input(0);
  const Value weights = n.input(1);
  const std::int64_t groups = n.integer("group", 1);
  const Shape field = fieldOf(x.shape());
  const Shape kernel = fieldOf(weights.shape());
  require(groups > 0 && weights.rank() == x.rank() && x.shape()[1] % groups == 0 &&
              x.shape()[1] / groups == weights.shape()[1] && weights.shape()[0] % groups == 0,
          "weights of shape {} in {} group(s) do not fit an input of shape {}", weights.shape(),
          groups, x.shape());
  require(n.ints("kernel_shape", kernel) == kernel, "'kernel_shape' is {}, but the weights are {}",
          n.ints("kernel_shape", kernel), weights.shape());

  const program::Window window = windowOf(n, field, kernel);
  Attributes attributes = attributesOf(window);
  attributes["group"] = groups;
  const Shape shape = concatenated({x.shape()[0], weights.shape()[0]}, outputField(window, field));
  const Value y = convolve(Pass::Forward, x, weights, shape, attributes);
  return n.input(2) ? y + perChannel(n.input(2), y) : y;
}

}  // namespace

Operators convolutions() { return {convolution, formula("Conv", {2, 3}, conv)}; }

}  // namespace abele::ops
