// The fused operators that ONNX Runtime's optimiser puts into transformer models.

#include <cmath>

#include "popart/ops/elementwise.hpp"
#include "popart/ops/families.hpp"
#include "popart/ops/heads.hpp"

namespace abele::ops {
namespace {

constexpr std::string_view domain = "com.microsoft";

Value plus(Value x, Value optional) { return optional ? x + optional : x; }

void refuseInputs(const Node& n, std::size_t first, std::size_t end, std::string_view what) {
  for (std::size_t i = first; i < end; ++i) require(!n.input(i), "{} is not supported", what);
}

Value fusedMatMul(const Node& n) {
  require(!n.flag("transBatchA") && !n.flag("transBatchB"),
          "'transBatchA' and 'transBatchB' are not supported");
  const auto operand = [&](std::size_t index, std::string_view flag) {
    const Value x = n.input(index);
    return n.flag(flag) && x.rank() > 1
               ? transpose(x, movingAxis(x.rank(), x.rank() - 1, x.rank() - 2))
               : x;
  };
  return call("MatMul", {operand(0, "transA"), operand(1, "transB")}) * n.real("alpha", 1);
}

Attributes epsilonOf(const Node& n) { return {{"epsilon", n.real("epsilon", 1e-12)}}; }

Values skipLayerNormalization(const Node& n) {
  const Value total = plus(n.input(0) + n.input(1), n.input(4));
  Values outputs =
      emit(n.graph(), "LayerNormalization", {total, n.input(2), n.input(3)}, epsilonOf(n), 3);
  outputs.push_back(total);
  return outputs;
}

Values skipSimplifiedLayerNormalization(const Node& n) {
  const Value total = plus(n.input(0) + n.input(1), n.input(3));
  const Value wide = widen(total);
  const Value inverse = 1 / sqrt(mean(wide * wide, {total.rank() - 1}) + n.real("epsilon", 1e-12));
  return {cast(wide * inverse * widen(n.input(2)), total.type()), zerosLike(inverse), inverse,
          total};
}

Values embedLayerNormalization(const Node& n) {
  const Value words = n.input(0);
  for (const std::size_t input : {0, 2, 3, 5, 6})
    require(!!n.input(input), "input {} is required", input);
  require(words.rank() == 2 && !n.input(1) == !n.input(4),
          "the ids must be [batch, sequence], and segments need their embedding");
  const Value positions = n.input(8) ? n.input(8) : iota(n.graph(), words.shape()[1]);
  Value total = call("Gather", {n.input(2), words}) + call("Gather", {n.input(3), positions});
  if (n.input(1)) total = total + call("Gather", {n.input(4), n.input(1)});
  const Value mask =
      n.input(7) ? n.input(7) : filled(n.graph(), {DataType::INT32, words.shape()}, 0);
  return {call("LayerNormalization", {total, n.input(5), n.input(6)}, epsilonOf(n)),
          call("ReduceSum", mask, {{"axes", Axes{1}}, {"keepdims", 0}}), total};
}

/// `mask` holds each sample's length, or a 1 for each key that counts, perhaps by query.
Value attend(const Node& n, const Values& packed, Value mask, Value bias) {
  const std::int64_t heads = n.integer("num_heads");
  const Value q = splitHeads(packed[0], heads);
  const double scale = n.real("scale", 0) != 0 ? n.real("scale") : 1 / std::sqrt(q.shape()[3]);
  Value scores = plus(attentionScores(q, splitHeads(packed[1], heads), scale), bias);
  const Value key = iota(n.graph(), scores.shape()[3], 3, 4);
  const double penalty = n.real("mask_filter_value", -10000);
  if (mask) {
    const std::int64_t batch = scores.shape()[0];
    require(1 <= mask.rank() && mask.rank() <= 3 && mask.shape()[0] == batch,
            "a mask of shape {} is not supported", mask.shape());
    const Value spread = cast(reshape(mask, {batch, 1, mask.rank() == 3 ? mask.shape()[1] : 1,
                                             mask.rank() == 1 ? 1 : mask.shape().back()}),
                              DataType::INT64);
    scores =
        where(mask.rank() == 1 ? less(key, spread) : less(0, spread), scores, scores + penalty);
  }
  Value causal;
  if (n.flag("unidirectional"))
    causal = biasFromMask(less(key, iota(n.graph(), q.shape()[2], 2, 4) + 1), q.type());
  return mergeHeads(call("MatMul", {maskedSoftmax(scores, causal), splitHeads(packed[2], heads)}));
}

Value attention(const Node& n) {
  refuseInputs(n, 4, 5, "a past state");
  refuseInputs(n, 6, 7, "a past state");
  require(!n.flag("do_rotary"), "'do_rotary' is not supported");
  Attributes split{{"axis", -1}};
  if (n.has("qkv_hidden_sizes")) split["split"] = n.ints("qkv_hidden_sizes");
  const Value projected = plus(call("MatMul", {n.input(0), n.input(1)}), n.input(2));
  return attend(n, emit(n.graph(), "Split", projected, split, 3), n.input(3), n.input(5));
}

Value multiHeadAttention(const Node& n) {
  refuseInputs(n, 6, 10, "a past state");
  Values packed{n.input(0), n.input(1), n.input(2)};
  std::int64_t begin = 0;
  for (Value& part : packed) {
    require(part && part.rank() == 3,
            "the query, the key and the value must each be [batch, sequence, width]");
    const std::int64_t end = begin + part.shape()[2];
    if (n.input(3)) part = part + slice(n.input(3), 0, begin, end);
    begin = end;
  }
  return attend(n, packed, n.input(4), n.input(5));
}

}  // namespace

Operators microsoft() {
  return {
      formula(
          "Gelu", {}, [](const Node& n) { return call("Gelu", n.input()); }, domain),
      formula(
          "BiasGelu", {2}, [](const Node& n) { return call("Gelu", n.input(0) + n.input(1)); },
          domain),
      formula(
          "FastGelu", {1, 2},
          [](const Node& n) {
            return call("Gelu", plus(n.input(0), n.input(1)), {{"approximate", "tanh"}});
          },
          domain),
      formula(
          "QuickGelu", {},
          [](const Node& n) {
            return call("Swish", n.input(), {{"alpha", n.real("alpha", 1.702)}});
          },
          domain),
      formula("FusedMatMul", {2}, fusedMatMul, domain),
      {.name = "SkipLayerNormalization",
       .domain = domain,
       .inputs = {3, 5},
       .expand = skipLayerNormalization},
      {.name = "SkipSimplifiedLayerNormalization",
       .domain = domain,
       .inputs = {3, 4},
       .expand = skipSimplifiedLayerNormalization},
      {.name = "EmbedLayerNormalization",
       .domain = domain,
       .inputs = {1, 9},
       .expand = embedLayerNormalization},
      formula("Attention", {2, 7}, attention, domain),
      formula("MultiHeadAttention", {1, 10}, multiHeadAttention, domain),
      // ONNX Runtime puts this one into ONNX's own domain.
      formula("SimplifiedLayerNormalization", {2},
              [](const Node& n) { return call("RMSNormalization", n.inputs(), n.attributes()); }),
  };
}

}  // namespace abele::ops
