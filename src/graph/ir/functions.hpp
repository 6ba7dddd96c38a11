// A typed function for each operator that others are built from. value.hpp has arithmetic, casts
// and views. Each does what ONNX's operator of its name does, unless it says otherwise.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "graph/ir/value.hpp"

namespace abele {

inline Value floor(Value x) { return call("Floor", x); }
inline Value ceil(Value x) { return call("Ceil", x); }
inline Value round(Value x) { return call("Round", x); }
inline Value sign(Value x) { return call("Sign", x); }
inline Value sin(Value x) { return call("Sin", x); }
inline Value cos(Value x) { return call("Cos", x); }
inline Value sinh(Value x) { return call("Sinh", x); }
inline Value cosh(Value x) { return call("Cosh", x); }
inline Value tanh(Value x) { return call("Tanh", x); }
inline Value expm1(Value x) { return call("Expm1", x); }
inline Value log1p(Value x) { return call("Log1p", x); }
inline Value sigmoid(Value x) { return call("Sigmoid", x); }
inline Value relu(Value x) { return call("Relu", x); }
inline Value softplus(Value x) { return call("Softplus", x); }
inline Value isNaN(Value x) { return call("IsNaN", x); }
inline Value isInf(Value x) { return call("IsInf", x); }
inline Value logicalNot(Value x) { return call("Not", x); }
inline Value gelu(Value x, const std::string& approximate = "none") {
  return call("Gelu", x, {{"approximate", approximate}});
}
inline Value swish(Value x, double alpha) { return call("Swish", x, {{"alpha", alpha}}); }
inline Value clip(Value x, double least, double most) {
  return call("Clip", x, {{"min", least}, {"max", most}});
}

inline Value logicalAnd(Value a, Value b) { return call("And", {a, b}); }
inline Value logicalOr(Value a, Value b) { return call("Or", {a, b}); }
inline Value logicalXor(Value a, Value b) { return call("Xor", {a, b}); }
inline Value lessOrEqual(Value a, Value b) { return call("LessOrEqual", {a, b}); }
inline Value bitwiseAnd(Value a, Value b) { return call("BitwiseAnd", {a, b}); }
inline Value pow(Value a, Value b) { return call("Pow", {a, b}); }
inline Value mod(Value a, Value b) { return call("Mod", {a, b}); }
inline Value prelu(Value a, Value b) { return call("PRelu", {a, b}); }
inline Value matMul(Value a, Value b) { return call("MatMul", {a, b}); }
inline Value shiftRight(Value x, Value bits) {
  return call("BitShift", {x, bits}, {{"direction", "RIGHT"}});
}
inline Value bitCast(Value x, DataType type) {
  return call("BitCast", x, {{"to", static_cast<std::int64_t>(type)}});
}
/// A term that is none counts as zero.
inline Value plus(Value a, Value b) { return !a ? b : !b ? a : a + b; }
inline Value sumOf(const Values& terms) { return call("Sum", terms); }
inline Value maximumOf(const Values& terms) { return call("Max", terms); }

// Along axes. The reductions keep theirs, with size 1, and return `x` if there are none.

inline Value maxOver(Value x, const Axes& axes) {
  return axes.empty() ? x : call("ReduceMax", x, {{"axes", axes}});
}
inline Value minOver(Value x, const Axes& axes) {
  return axes.empty() ? x : call("ReduceMin", x, {{"axes", axes}});
}
inline Value productOver(Value x, const Axes& axes) {
  return axes.empty() ? x : call("ReduceProd", x, {{"axes", axes}});
}
inline Value logSumExp(Value x, const Axes& axes) {
  return axes.empty() ? x : call("ReduceLogSumExp", x, {{"axes", axes}});
}
inline Value argMax(Value x, std::int64_t axis) { return call("ArgMax", x, {{"axis", axis}}); }
inline Value softmax(Value x, std::int64_t axis = -1) {
  return call("Softmax", x, {{"axis", axis}});
}
inline Value logSoftmax(Value x, std::int64_t axis) {
  return call("LogSoftmax", x, {{"axis", axis}});
}
/// The values and their positions along the last axis. `k` may be data.
inline Values topK(Value x, Value k, bool largest) {
  return emit(x.graph(), "TopK", {x, k}, {{"largest", std::int64_t{largest}}}, 2);
}
inline Value cumulativeSum(Value x, std::int64_t axis) {
  return call("CumSum", x, {{"axis", axis}});
}

// Moving elements

inline Value squeeze(Value x, const Axes& axes) { return call("Squeeze", x, {{"axes", axes}}); }
inline Value unsqueeze(Value x, std::int64_t axis) {
  return call("Unsqueeze", x, {{"axes", Axes{axis}}});
}
/// The elements as a list along one axis of this rank, to broadcast along the others.
inline Value listAlong(Value x, std::int64_t axis, std::int64_t rank) {
  Shape shape(rank, 1);
  shape[axis] = x.size();
  return reshape(x, shape);
}
/// To a shape that may be data.
inline Value expandTo(Value x, Value shape) { return call("Expand", {x, shape}); }
inline Value flatten(Value x, std::int64_t axis) { return call("Flatten", x, {{"axis", axis}}); }
inline Values splitEvenly(Value x, std::int64_t axis, std::int64_t count) {
  return emit(x.graph(), "Split", x, {{"axis", axis}}, count);
}
inline Values split(Value x, std::int64_t axis, const Shape& sizes) {
  return emit(x.graph(), "Split", x, {{"axis", axis}, {"split", sizes}}, std::ssize(sizes));
}
/// `pads` has what goes before each axis, and then what goes after each. Unless given, `fill` is 0.
inline Value pad(Value x, const Shape& pads, Value fill = {}) {
  return call("Pad", {x, {}, fill}, {{"pads", pads}});
}
inline Value gather(Value table, Value indices, std::int64_t axis = 0) {
  return call("Gather", {table, indices}, {{"axis", axis}});
}
/// As numpy.take_along_axis, with broadcasting.
inline Value take(Value table, Value indices, std::int64_t axis) {
  return call("Take", {table, indices}, {{"axis", axis}});
}
/// The same, but a negative index is an error.
inline Value takeClass(Value table, Value classes, std::int64_t axis) {
  return call("Take", {table, classes}, {{"axis", axis}, {"negative", 0}});
}
/// The reverse of `take`: the table, with each update added at its index.
inline Value addAt(Value table, Value indices, Value updates, std::int64_t axis) {
  return call("AddAt", {table, indices, updates}, {{"axis", axis}});
}
inline Value scatterElements(Value table, Value indices, Value updates, std::int64_t axis,
                             const std::string& reduction = "none") {
  return call("ScatterElements", {table, indices, updates},
              {{"axis", axis}, {"reduction", reduction}});
}
inline Value tensorScatter(Value cache, Value update, Value starts) {
  return call("TensorScatter", {cache, update, starts});
}

// Quantization

inline Value quantizeTo(DataType type, Value x, Value scale, Value zero) {
  return call("QuantizeLinear", {x, scale, zero},
              {{"output_dtype", static_cast<std::int64_t>(type)}});
}
inline Value dequantize(Value codes, Value scale, Value zero, std::int64_t axis = -1) {
  return call("DequantizeLinear", {codes, scale, zero}, {{"axis", axis}});
}
/// The codes, their scale and their zero point.
inline Values quantizeDynamically(Value x) {
  return emit(x.graph(), "DynamicQuantizeLinear", x, {}, 3);
}

// Layers. Those with many settings take them as attributes, so that a node can pass its own on.

/// The result, the mean and the inverse deviation, over the last axis.
inline Values layerNorm(Value x, Value scale, Value bias, double epsilon) {
  return emit(x.graph(), "LayerNormalization", {x, scale, bias}, {{"epsilon", epsilon}}, 3);
}
/// The sum of the cross-entropies whose labels are not `ignored`, and the log probabilities. The
/// classes are on axis 1.
inline Values crossEntropySum(Value scores, Value labels, std::int64_t ignored) {
  return emit(scores.graph(), "SoftmaxCrossEntropyLoss", {scores, labels},
              {{"ignore_index", ignored}, {"reduction", "sum"}}, 2);
}
inline Value rmsNorm(const Values& inputs, const Attributes& settings) {
  return call("RMSNormalization", inputs, settings);
}
inline Value gemm(const Values& inputs, const Attributes& settings) {
  return call("Gemm", inputs, settings);
}
inline Value conv(const Values& inputs, const Attributes& settings) {
  return call("Conv", inputs, settings);
}
inline Value averagePool(const Values& inputs, const Attributes& settings) {
  return call("AveragePool", inputs, settings);
}
inline Value rotaryEmbedding(const Values& inputs, const Attributes& settings) {
  return call("RotaryEmbedding", inputs, settings);
}
inline Value stridedSlice(const Values& inputs, const Attributes& settings) {
  return call("Slice", inputs, settings);
}

// Abele's own primitives. Their definitions say what they compute.

inline Value snapshot(Value x) { return call("Snapshot", x); }
inline Value lossScaleProxy(Value x) { return call("AutoLossScaleProxy", x); }
inline Value lossScaleProxyGradient(Value x) { return call("AutoLossScaleProxyGrad", x); }
inline Value power(Value a, Value b) { return call("Power", {a, b}); }
inline Value remainder(Value a, Value b) { return call("Remainder", {a, b}); }
inline Value batchedProduct(Value a, Value b) { return call("BatchedMatMul", {a, b}); }
inline Value quantizedFrom(Value a, Value b) { return call("Quantized", {a, b}); }
inline Value randomBits(Value a, Value b) { return call("RandomBits", {a, b}); }
inline Value randomUnitAt(Value a, Value b) { return call("RandomUnit", {a, b}); }
inline Value histogramOfMagnitudes(Value x, const std::vector<double>& levels) {
  return call("Histogram", x, {{"levels", levels}, {"absoluteOfInput", 1}});
}
/// INT64: each element's row-major position.
inline Value positionsIn(Graph& graph, const Shape& shape) {
  return emit(graph, "Positions", {}, {{"shape", shape}})[0];
}

}  // namespace abele
