#include "core/limits.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/window.hpp"
#include "poplibs/dense.hpp"

namespace abele::ops {
namespace {

extern const Operator convolution;

using Pass = program::Conv::Pass;

/// A convolution ties three tensors together, and each pass makes one of them from the other two.
Value convolve(Pass pass, Value first, Value second, const Shape& shape, Attributes attributes) {
  attributes["pass"] = static_cast<std::int64_t>(pass);
  attributes["shape"] = shape;
  return call(convolution, {first, second}, std::move(attributes));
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
          return inShape(n, n.ints("shape"));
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
    .keptAxes =
        [](const Node& n, std::size_t input) {
          const bool hasSamples = input == 0 && passOf(n) != Pass::WeightGradient;
          return allAxesBut(n, axisRange(hasSamples ? 1 : 0, n.input().rank()));
        },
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

/// The gradient of a convolution with no padding, which is then cut or extended.
Value convTranspose(const Node& n) {
  const Value x = n.input(0);
  const Value weights = n.input(1);
  const std::int64_t groups = n.integer("group", 1);
  const Shape field = fieldOf(x.shape());
  const std::size_t rank = field.size();
  require(groups > 0 && weights.rank() == x.rank() && weights.shape()[0] == x.shape()[1] &&
              x.shape()[1] % groups == 0,
          "weights of shape {} in {} group(s) do not fit an input of shape {}", weights.shape(),
          groups, x.shape());
  program::Window window = windowOf(n, field, fieldOf(weights.shape()));
  const std::string mode = n.text("auto_pad", "NOTSET");
  const Shape extra = n.ints("output_padding", Shape(rank, 0));
  const Shape stated = n.ints("output_shape", Shape());
  require(extra.size() == rank && (stated.empty() || stated.size() >= rank),
          "'output_padding' and 'output_shape' must have {} entries", rank);

  requireTensorShape(extra);
  requireTensorShape(stated);
  Shape shape{x.shape()[0], elementCount({weights.shape()[1], groups})};
  Shape pads(2 * x.rank(), 0);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    shape.push_back(lastStartOf(window, field, axis) + reachOf(window, axis));
    std::int64_t before = std::exchange(window.padLower[axis], 0);
    std::int64_t after = std::exchange(window.padUpper[axis], 0);
    if (!stated.empty() || mode.starts_with("SAME")) {
      const std::int64_t wanted =
          stated.empty() ? field[axis] * window.stride[axis] : stated[stated.size() - rank + axis];
      const std::int64_t total = shape.back() + extra[axis] - wanted;
      before = std::max<std::int64_t>(mode == "SAME_UPPER" ? total / 2 : total - total / 2, 0);
      after = total - before;
    }
    pads[2 + axis] = -before;
    pads[x.rank() + 2 + axis] = extra[axis] - after;
  }
  Attributes attributes = attributesOf(window);
  attributes["group"] = groups;
  const Value y = pad(convolve(Pass::InputGradient, x, weights, shape, attributes), pads);
  return n.input(2) ? y + perChannel(n.input(2), y) : y;
}

}  // namespace

Operators convolutions() {
  return {
      convolution,
      formula("Conv", {2, 3}, conv).with(&Operator::takesLiveRows),
      formula("ConvTranspose", {2, 3}, convTranspose).with(&Operator::takesLiveRows),
  };
}

}  // namespace abele::ops
