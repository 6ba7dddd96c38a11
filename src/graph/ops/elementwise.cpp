#include "graph/ops/elementwise.hpp"

#include "graph/ir/op_lowering.hpp"
#include "popops/ElementWise.hpp"

namespace abele::ops {
namespace {

void requireType(Value value, Takes takes) {
  const DataType type = value.type();
  switch (takes) {
    case Takes::Floats: requireFloat(value); break;
    case Takes::Numbers:
      require(type != DataType::BOOL, "the input must be a number, not BOOL");
      break;
    case Takes::Integers:
      require(isInteger(type), "the input must be an integer, but is {}", type);
      break;
    case Takes::Bools:
      require(type == DataType::BOOL, "the input must be BOOL, but is {}", type);
      break;
    case Takes::Anything: break;
  }
}

}  // namespace

TensorInfo broadcastInputs(const Node& node, Takes takes) {
  requireType(node.input(), takes);
  Shape shape;
  for (const Value input : node.inputs()) {
    requireSameType(node.input(), input);
    shape = requireBroadcast(shape, input.shape());
  }
  return {node.input().type(), shape};
}

poplar::Tensor mapInputs(Lowering& lowering, const Expr& formula) {
  return popops::map(lowering.graph, formula, lowering.inputs, lowering.program, lowering.name);
}

poplar::Tensor passOn(const Node& /*node*/, Lowering& lowering) { return lowering.inputs[0]; }

Operator unary(std::string_view name, Takes takes, const Expr& formula,
               Value (*gradient)(Value, Value, Value)) {
  return {
      .name = name,
      .infer = [=](const Node& n) { return broadcastInputs(n, takes); },
      .gradient =
          [=](const Node& n, Value dy) {
            return gradient != nullptr ? gradient(n.input(), n.output(), dy) : Value();
          },
      .lower = [=](const Node&, Lowering& l) { return mapInputs(l, formula); },
      .keptAxes = pointByPoint,
  };
}

Operator binary(std::string_view name, Takes takes, const Expr& formula,
                Values (*gradient)(Value, Value, Value, Value), std::string_view domain) {
  return {
      .name = name,
      .domain = domain,
      .since = domain == onnxDomain ? 7 : 1,
      .inputs = {2},
      .infer = [=](const Node& n) { return broadcastInputs(n, takes); },
      .gradient =
          [=](const Node& n, Value dy) {
            return gradient != nullptr ? gradient(n.input(0), n.input(1), n.output(), dy)
                                       : Values();
          },
      .lower = [=](const Node&, Lowering& l) { return mapInputs(l, formula); },
      .broadcasts = true,
      .keptAxes = pointByPoint,
  };
}

}  // namespace abele::ops
