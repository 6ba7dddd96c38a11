#include <algorithm>

#include "graph/ir/counted_ops.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/families.hpp"
#include "popart/op/sigmoid.hpp"
#include "poplibs/softmax.hpp"
#include "popnn/NonLinearity.hpp"

namespace abele::ops {
namespace {

using popnn::NonLinearityType;

NonLinearityType geluForm(const Node& n) {
  const bool isTanh = n.oneOf("approximate", {"none", "tanh"}, "none") == "tanh";
  return isTanh ? NonLinearityType::GELU : NonLinearityType::GELU_ERF;
}

const Operator nonLinearityGradient{
    .name = "NonLinearityGradient",
    .domain = ownDomain,
    .inputs = {2},
    .infer = likeInput,
    .lower =
        [](const Node& n, Lowering& l) {
          return popnn::nonLinearityInputGradient(l.graph,
                                                  static_cast<NonLinearityType>(n.integer("type")),
                                                  l.inputs[0], l.inputs[1], l.program, l.name);
        },
    .keptAxes = pointByPoint,
    .takesLiveRows = true,
};

/// Whether the function's gradient needs its output, and not its input.
bool needsOutput(NonLinearityType type) {
  return type == NonLinearityType::SIGMOID || type == NonLinearityType::TANH;
}

Operator nonLinearity(std::string_view name, NonLinearityType (*type)(const Node&)) {
  return {
      .name = name,
      .infer =
          [=](const Node& n) {
            type(n);
            return broadcastInputs(n, Takes::Floats);
          },
      .gradient =
          [=](const Node& n, Value dy) {
            return call(nonLinearityGradient, {needsOutput(type(n)) ? n.output() : n.input(), dy},
                        {{"type", static_cast<std::int64_t>(type(n))}});
          },
      .lower =
          [=](const Node& n, Lowering& l) {
            return popnn::nonLinearity(l.graph, type(n), l.inputs[0], l.program, l.name);
          },
      .keptAxes = pointByPoint,
  };
}

Value leaky(Value x, Value slope) { return where(less(0, x), x, x * slope); }

Value elu(Value x, double alpha) {
  // The exponential sees no positive value, whose overflow would reach the gradient as NaN.
  const Value positive = less(0, x);
  return where(positive, x, expm1(where(positive, 0, x)) * alpha);
}

Value hardSigmoid(Value x, double alpha, double beta) { return clip(x * alpha + beta, 0.0, 1.0); }

TensorInfo alongAxis(const Node& n) {
  requireFloat(n.input());
  n.axis(-1);
  return n.input().info();
}

/// A row that is all masked has NaN for its softmax, which exporters then replace with zeros.
Value unlessRowIsDiscarded(const Node& n, Value dy, Value dx) {
  return unlessDiscarded(sum(abs(dy), {n.axis(-1)}), dx);
}

Values softmaxWithExtents(const Node& n) {
  const Value x = n.input();
  // In 16 bits its sums are cast without their axis, which would move a live axis behind that.
  if (computeType(x.type()) != x.type() && isLiveAlong(x, axisRange(n.axis(-1) + 1, x.rank())))
    return cast(reapplied(n, widen(x))[0], x.type());
  return withNeutralRows(n, n.axis(-1), -std::numeric_limits<double>::infinity());
}

const Operator softmaxOperator{
    .name = "Softmax",
    .since = 13,
    .infer = alongAxis,
    .gradient =
        [](const Node& n, Value dy) {
          const Value y = n.output();
          return unlessRowIsDiscarded(n, dy, y * (dy - sum(dy * y, {n.axis(-1)})));
        },
    .lower =
        [](const Node& n, Lowering& l) {
          return poplibs::softmax(l.graph, l.inputs[0], n.axis(-1), l.program, l.name);
        },
    .keptAxes = allButItsAxis,
    .withExtents = softmaxWithExtents,
};

const Operator logSoftmaxOperator{
    .name = "LogSoftmax",
    .since = 13,
    .infer = alongAxis,
    .gradient =
        [](const Node& n, Value dy) {
          const Value total = sum(dy, {n.axis(-1)});
          return unlessRowIsDiscarded(n, dy, dy - exp(n.output()) * total);
        },
    .lower =
        [](const Node& n, Lowering& l) {
          return poplibs::logSoftmax(l.graph, l.inputs[0], n.axis(-1), l.program, l.name);
        },
    .keptAxes = allButItsAxis,
    .withExtents = softmaxWithExtents,
};

/// Before opset 13, a softmax runs over all the axes from `axis` on.
Value overTrailingAxes(const Node& n) {
  const Value x = n.input();
  const Value rows = flatten(x, n.axis(std::min<std::int64_t>(1, x.rank() - 1)));
  return reshape(call(n.op().opid.type, rows), x.shape());
}

/// A 1 at the first largest element along the axis.
Value hardmax(const Node& n) {
  const Value x = n.input();
  const std::int64_t axis = n.axis(-1);
  const Value positions = positionsAlong(x, axis);
  return cast(equal(argMax(x, axis), positions), x.type());
}

Value shrink(const Node& n) {
  const Value x = cast(n.input(), isFloat(n.input().type()) ? n.input().type() : DataType::DOUBLE);
  const Value shrunk = x - sign(x) * n.real("bias", 0);
  return cast(where(less(n.real("lambd", 0.5), abs(x)), shrunk, 0), n.input().type());
}

}  // namespace

Operators activations() {
  using enum NonLinearityType;
  return takingLiveRows({
      unary("Relu", Takes::Numbers, expr::Max(_1, 0),
            [](Value, Value y, Value dy) { return where(less(0, y), dy, 0); }),
      nonLinearity("Sigmoid", [](const Node&) { return SIGMOID; })
          .with(&Operator::makeOp, makeOpOfClass<popart::SigmoidOp>),
      nonLinearity("Tanh", [](const Node&) { return TANH; }),
      nonLinearity("Gelu", geluForm),
      formula("Gelu", {}, [](const Node& n) { return gelu(n.input(), "tanh"); })
          .in(graphcoreDomain),
      formula("GeluErf", {}, [](const Node& n) { return gelu(n.input()); }).in(graphcoreDomain),
      nonLinearity("Swish", [](const Node&) { return SWISH; }).in(graphcoreDomain),
      nonLinearityGradient,
      // ln(1 + e^x), arranged so that the exponential cannot overflow.
      unary("Softplus", Takes::Floats, expr::Max(_1, 0) + expr::Log1p(expr::Exp(-expr::Abs(_1))),
            [](Value x, Value, Value dy) { return dy * sigmoid(x); }),
      formula("LeakyRelu", {},
              [](const Node& n) {
                return leaky(n.input(), scalarLike(n.input(), n.real("alpha", 0.01)));
              }),
      formula("PRelu", {2}, [](const Node& n) { return leaky(n.input(0), n.input(1)); })
          .fromOpset(7),
      formula("Elu", {}, [](const Node& n) { return elu(n.input(), n.real("alpha", 1)); }),
      formula("Selu", {},
              [](const Node& n) {
                const bool isFirst = n.opset() < 6;
                return elu(n.input(),
                           n.real("alpha", isFirst ? 1.6732 : 1.67326319217681884765625)) *
                       n.real("gamma", isFirst ? 1.0507 : 1.05070102214813232421875);
              }),
      formula("HardSigmoid", {},
              [](const Node& n) {
                return hardSigmoid(n.input(), n.real("alpha", 0.2), n.real("beta", 0.5));
              }),
      formula("HardSwish", {},
              [](const Node& n) { return n.input() * hardSigmoid(n.input(), 1.0 / 6, 0.5); }),
      formula("Softsign", {}, [](const Node& n) { return n.input() / (1 + abs(n.input())); }),
      softmaxOperator,
      logSoftmaxOperator,
      formula("Softmax", {}, overTrailingAxes),
      formula("LogSoftmax", {}, overTrailingAxes),
      formula("Hardmax", {}, hardmax).fromOpset(13),
      formula("Hardmax", {}, overTrailingAxes),
      formula("Shrink", {}, shrink),
      formula("Celu", {},
              [](const Node& n) {
                return cast(elu(widen(n.input()) / n.real("alpha", 1), 1) * n.real("alpha", 1),
                            n.input().type());
              }),
      formula("Mish", {}, [](const Node& n) { return n.input() * tanh(softplus(n.input())); }),
      formula(
          "ThresholdedRelu", {},
          [](const Node& n) { return where(less(n.real("alpha", 1), n.input()), n.input(), 0); }),
  });
}

}  // namespace abele::ops
