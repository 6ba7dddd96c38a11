// What ONNX Runtime's quantiser writes in its QOperator format. Each of these operators turns its
// inputs into floats, applies an ordinary operator, and quantises the result.

#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

/// The floats that an input stands for. Its scale and its zero point follow it.
Value decoded(const Node& n, std::size_t index, std::int64_t axis = -1) {
  return dequantize(n.input(index), n.input(index + 1), n.input(index + 2), axis);
}

/// By the scale at this input and the zero point behind it, or without one in the type of `like`.
Value encoded(const Node& n, Value y, std::size_t scale, Value like) {
  const Value zero = n.input(scale + 1);
  return quantizeTo((zero ? zero : like).type(), y, n.input(scale), zero);
}

Operator quantizedUnary(std::string_view name, std::string_view plain) {
  return {.name = name, .inputs = {2, 5}, .staticInputs = {{1}, {3}}, .expand = [=](const Node& n) {
            const Operator* definition =
                findOperator(onnxDomain, plain, n.integer("opset", newestOpset));
            require(definition != nullptr, "there is no {} in that opset", plain);
            const Value x = decoded(n, 0);
            const bool moves = n.flag("channels_last") && x.rank() > 2;
            const auto moved = [&](Value each, std::int64_t from, std::int64_t to) {
              return moves ? transpose(each, movingAxis(x.rank(), from, to)) : each;
            };
            Attributes attributes = n.attributes();
            attributes.try_emplace("axis", std::int64_t{-1});
            const Value y = call(*definition, moved(x, x.rank() - 1, 1), attributes);
            return encoded(n, moved(y, 1, x.rank() - 1), 3, n.input());
          }};
}

Operator quantizedBinary(std::string_view name, std::string_view plain) {
  return {.name = name,
          .inputs = {2, 8},
          .staticInputs = {{1}, {4}, {6}},
          .expand = [=](const Node& n) {
            return encoded(n, call(plain, {decoded(n, 0), decoded(n, 3)}), 6, n.input());
          }};
}

Value quantizedWhere(const Node& n) {
  return encoded(n, where(n.input(), decoded(n, 1), decoded(n, 4)), 7, n.input(1));
}

Value quantizedConcat(const Node& n) {
  Values parts;
  for (std::size_t i = 2; n.input(i); i += 3) parts.push_back(decoded(n, i));
  return encoded(n, concat(parts, n.integer("axis")), 0, n.input(2));
}

/// The bias is in steps of the two scales' product. Without a scale for it, the result is floats.
Value quantizedGemm(const Node& n) {
  const Value sums =
      abele::gemm({decoded(n, 0), decoded(n, 3, n.flag("transB") ? 0 : 1)}, n.attributes());
  const Value step = n.input(1) * n.input(4) * n.real("alpha", 1);
  const Value y = n.input(6) ? sums + cast(n.input(6), step.type()) * step : sums;
  return n.input(7) ? encoded(n, y, 7, n.input()) : y;
}

}  // namespace

Operators quantizedLayers() {
  Operators operators{
      quantizedUnary("QLinearAveragePool", "AveragePool"),
      quantizedUnary("QLinearGlobalAveragePool", "GlobalAveragePool"),
      quantizedUnary("QLinearLeakyRelu", "LeakyRelu"),
      quantizedUnary("QLinearSigmoid", "Sigmoid"),
      quantizedUnary("QLinearSoftmax", "Softmax"),
      quantizedBinary("QLinearAdd", "Add"),
      quantizedBinary("QLinearMul", "Mul"),
      formula("QLinearWhere", {9}, quantizedWhere).withStatic({{2}, {5}, {7}}),
      formula("QLinearConcat", {5, Operator::any}, quantizedConcat).withStatic({{0}}),
      formula("QGemm", {6, 9}, quantizedGemm).withStatic({{1}, {4}, {7}}),
  };
  for (Operator& definition : operators) definition.domain = microsoftDomain;
  return operators;
}

}  // namespace abele::ops
