// The fused operators that ONNX Runtime's optimiser puts into transformer models.

#include <cmath>

#include "graph/ir/extent.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/heads.hpp"
#include "graph/ops/sequences.hpp"

namespace abele::ops {
namespace {

void refuseInputs(const Node& n, std::size_t first, std::size_t end, std::string_view what) {
  for (std::size_t i = first; i < end; ++i) require(!n.input(i), "{} is not supported", what);
}

Value fusedMatMul(const Node& n) {
  const auto operand = [&](std::size_t index, const std::string& name) {
    Value x = n.input(index);
    if (x.rank() < 2) return x;
    if (n.flag("transBatch" + name)) x = transpose(x, movingAxis(x.rank(), 0, x.rank() - 2));
    return n.flag("trans" + name) ? transpose(x, movingAxis(x.rank(), x.rank() - 1, x.rank() - 2))
                                  : x;
  };
  return matMul(operand(0, "A"), operand(1, "B")) * n.real("alpha", 1);
}

Value activated(const Node& n, Value x, Attributes parameters) {
  if (!n.has("activation")) return x;
  const std::string name = n.text("activation");
  const Operator* definition = findOperator(onnxDomain, name, newestOpset);
  require(definition != nullptr, "there is no activation '{}'", name);
  return instantiate(n.graph(), *definition, newestOpset, x, std::move(parameters), 1)[0];
}

Value fusedGemm(const Node& n) {
  Attributes parameters;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (n.has("activation_" + name)) parameters[name] = n.real("activation_" + name);
  }
  return activated(n, abele::gemm(n.inputs(), n.attributes()), parameters);
}

Value fusedConv(const Node& n) {
  const std::vector<double> values = n.reals("activation_params", std::vector<double>());
  const bool clips = n.text("activation", "") == "Clip";
  Attributes parameters;
  if (!values.empty()) parameters[clips ? "min" : "alpha"] = values[0];
  if (values.size() > 1) parameters[clips ? "max" : "beta"] = values[1];
  const Value y = abele::conv({n.input(0), n.input(1), n.input(2)}, n.attributes());
  return activated(n, plus(y, n.input(3)), parameters);
}

Value dynamicQuantizeMatMul(const Node& n) {
  const Value x = n.input();
  const Values parts = quantizeDynamically(cast(x, DataType::FLOAT));
  const Value rounded = cast(dequantize(parts[0], parts[1], parts[2]), x.type());
  return plus(matMul(rounded, dequantize(n.input(1), n.input(2), n.input(3))), n.input(4));
}

Value matMulIntegerToFloat(const Node& n) {
  return plus(matMul(dequantize(n.input(0), n.input(2), n.input(4)),
                     dequantize(n.input(1), n.input(3), n.input(5))),
              n.input(6));
}

constexpr double microsoftEpsilon = 1e-12;

Values skipLayerNormalization(const Node& n) {
  const Value total = plus(n.input(0) + n.input(1), n.input(4));
  Values outputs = layerNorm(total, n.input(2), n.input(3), n.real("epsilon", microsoftEpsilon));
  outputs.push_back(total);
  return outputs;
}

Values skipSimplifiedLayerNormalization(const Node& n) {
  const Value total = plus(n.input(0) + n.input(1), n.input(3));
  const Value wide = widen(total);
  const Value inverse =
      1 / sqrt(mean(wide * wide, {total.rank() - 1}) + n.real("epsilon", microsoftEpsilon));
  return {cast(wide * inverse * widen(n.input(2)), total.type()), zerosWithRowsOf(inverse), inverse,
          total};
}

/// Inputs 2 to 6 are the tables of words, positions and segments, and the norm's scale and bias.
/// `weight` reads one of those.
Values embed(const Node& n, Value positions, const std::function<Value(std::size_t)>& weight) {
  const Value words = n.input(0);
  for (const std::size_t input : {0, 2, 3, 5, 6})
    require(!!n.input(input), "input {} is required", input);
  require(words.rank() == 2 && !n.input(1) == !n.input(4),
          "the ids must be [batch, sequence], and segments need their embedding");
  if (!positions) positions = iota(n.graph(), words.shape()[1]);
  Value total = gather(weight(2), words) + gather(weight(3), positions);
  if (n.input(1)) total = total + gather(weight(4), n.input(1));
  const Value mask =
      n.input(7) ? n.input(7) : filled(n.graph(), {DataType::INT32, words.shape()}, 0);
  return {layerNorm(total, weight(5), weight(6), n.real("epsilon", microsoftEpsilon))[0],
          squeeze(sum(mask, {1}), {1}), total};
}

Values embedLayerNormalization(const Node& n) {
  return embed(n, n.input(8), [&](std::size_t index) { return n.input(index); });
}

/// The five weights' scales follow the mask, and their zero points follow those.
Values quantizedEmbedLayerNormalization(const Node& n) {
  return embed(n, {}, [&](std::size_t index) {
    return dequantize(n.input(index), n.input(index + 6), n.input(index + 11));
  });
}

Value scoresOf(const Node& n, Value q, Value k) {
  return attentionScores(q, k,
                         n.real("scale", 0) != 0 ? n.real("scale") : 1 / std::sqrt(q.shape()[3]));
}

/// Which keys count. `mask` holds each sample's length, or those and then each sample's first key,
/// or a 1 for each key that counts, perhaps by query.
Value unmasked(Value mask, Value key, std::int64_t batch) {
  mask = cast(mask, DataType::INT64);
  if (mask.rank() == 1 && (mask.size() == batch || mask.size() == 2 * batch)) {
    const auto isBefore = [&](std::int64_t at) {
      return less(key, reshape(slice(mask, 0, at, at + batch), {batch, 1, 1, 1}));
    };
    return mask.size() == batch ? isBefore(0)
                                : logicalAnd(isBefore(0), logicalNot(isBefore(batch)));
  }
  require((mask.rank() == 2 || mask.rank() == 3) && mask.shape()[0] == batch,
          "a mask of shape {} is not supported", mask.shape());
  return less(
      0, reshape(mask, {batch, 1, mask.rank() == 3 ? mask.shape()[1] : 1, mask.shape().back()}));
}

/// From Q, K and V with their heads split, gives the result and all keys and values.
Values attend(const Node& n, const Values& heads, const Values& past, Value mask, Value bias) {
  const Value q = heads[0];
  const Value k = past.empty() ? heads[1] : concat({past[0], heads[1]}, 2);
  const Value v = past.empty() ? heads[2] : concat({past[1], heads[2]}, 2);
  Value scores = plus(scoresOf(n, q, k), bias);
  const Value key = iota(n.graph(), k.shape()[2], 3, 4);
  if (mask) {
    scores = where(unmasked(mask, key, q.shape()[0]), scores,
                   scores + n.real("mask_filter_value", -10000));
  }
  Value causal;
  if (n.flag("unidirectional")) {
    const Value query = iota(n.graph(), q.shape()[2], 2, 4) + (k.shape()[2] - heads[1].shape()[2]);
    causal = biasFromMask(less(key, query + 1), q.type());
  }
  return {mergeHeads(matMul(maskedSoftmax(scores, causal), v)), k, v};
}

/// The past and the present hold the keys and then the values, along a first axis.
Values selfAttention(const Node& n, Value x, Value weights, Value mask, Value past, Value bias) {
  for (const char* name : {"do_rotary", "past_present_share_buffer"}) {
    require(!n.flag(name), "'{}' is not supported", name);
  }
  require(!past || (past.rank() == 5 && past.shape()[0] == 2),
          "the past must be [2, batch, heads, sequence, width]");
  const Value packed = plus(matMul(x, weights), n.input(2));
  Values heads = n.has("qkv_hidden_sizes") ? split(packed, -1, n.ints("qkv_hidden_sizes"))
                                           : splitEvenly(packed, -1, 3);
  require(heads.size() == 3, "'qkv_hidden_sizes' must have 3 entries");
  for (Value& part : heads) part = splitHeads(part, n.integer("num_heads"));
  const Values results = attend(n, heads, past ? unstack(past, 0) : Values(), mask, bias);
  if (n.outputCount() < 2) return results[0];
  return {results[0], stack({results[1], results[2]}, 0)};
}

Values fusedAttention(const Node& n) {
  return selfAttention(n, n.input(0), n.input(1), n.input(3), n.input(4), n.input(5));
}

Values quantizedAttention(const Node& n) {
  return selfAttention(n, dequantize(n.input(0), n.input(3), n.input(6)),
                       dequantize(n.input(1), n.input(4), n.input(7)), n.input(5), n.input(8), {});
}

/// Keys and values that come with their heads split have their bias already.
Values multiHeadAttention(const Node& n) {
  refuseInputs(n, 8, 10, "a buffer that the past and the present share");
  require(!n.input(6) == !n.input(7), "past_key and past_value go together");
  Values heads{n.input(0), n.input(1), n.input(2)};
  std::int64_t begin = 0;
  for (Value& part : heads) {
    require(part && (part.rank() == 3 || part.rank() == 4),
            "the query, the key and the value must each have 3 or 4 axes, and not be packed");
    if (part.rank() == 4) continue;
    const std::int64_t end = begin + part.shape()[2];
    if (n.input(3)) part = part + slice(n.input(3), 0, begin, end);
    part = splitHeads(part, n.integer("num_heads"));
    begin = end;
  }
  return attend(n, heads, n.input(6) ? Values{n.input(6), n.input(7)} : Values(), n.input(4),
                n.input(5));
}

/// A list of one position is that of every sample's first token.
Value fusedRotation(const Node& n) {
  const Value x = n.input();
  const Value cos = n.input(2);
  require(x.rank() >= 3 && cos.rank() == 2 && cos.shape()[1] > 0,
          "an input of shape {} does not fit a cache of shape {}", x.shape(), cos.shape());
  require(n.real("scale", 1) == 1 && !n.flag("is_packed_batching"),
          "'scale' and 'is_packed_batching' are not supported");
  Value positions = n.input(1);
  if (positions.rank() < 2)
    positions = reshape(positions, {}) + iota(n.graph(), x.shape()[x.rank() - 2], 1, 2);
  Attributes attributes = n.attributes();
  if (n.integer("num_heads", 0) == 0)
    attributes["num_heads"] = x.shape().back() / (2 * cos.shape()[1]);
  return abele::rotaryEmbedding({x, cos, n.input(3), positions}, attributes);
}

/// Q, K and V with their heads split, and with the norms and rotations that the node asks for.
Values groupedHeads(const Node& n, Value firstPosition) {
  const Shape counts{n.integer("num_heads"), n.integer("kv_num_heads"), n.integer("kv_num_heads")};
  require(!n.input(1) == !n.input(2), "the key and the value go together");
  Values heads;
  if (n.input(1)) {
    for (std::size_t i = 0; i < 3; ++i) heads.push_back(splitHeads(n.input(i), counts[i]));
  } else {
    heads = split(splitHeads(n.input(), counts[0] + 2 * counts[1]), 1, counts);
  }
  for (const std::size_t i : {0, 1}) {
    if (const Value scale = n.input(14 + i)) {
      const double epsilon =
          n.real(i == 0 ? "q_norm_epsilon" : "k_norm_epsilon", n.real("qk_norm_epsilon", 1e-6));
      heads[i] = rmsNorm({heads[i], scale}, {{"epsilon", epsilon}});
    }
    if (!n.flag("do_rotary")) continue;
    require(n.input(7) && n.input(7).rank() == 2, "'do_rotary' needs caches of cosines and sines");
    const Value positions =
        n.input(9) ? n.input(9) : firstPosition + iota(n.graph(), heads[i].shape()[2]);
    heads[i] = abele::rotaryEmbedding({heads[i], n.input(7), n.input(8), positions},
                                      {{"interleaved", n.integer("rotary_interleaved", 0)},
                                       {"rotary_embedding_dim", 2 * n.input(7).shape()[1]}});
  }
  return heads;
}

/// A sink is one more key for each head, with a score and no value.
Value softmaxWithSink(const Node& n, Value scores, Value bias) {
  if (!n.input(11) && !n.flag("smooth_softmax")) return maskedSoftmax(scores, bias);
  const Shape& shape = scores.shape();
  const Value sink = n.input(11) ? reshape(n.input(11), {shape[1], 1, 1}) : scalarLike(scores, 0);
  const Value all = concat({scores + bias, expand(sink, {shape[0], shape[1], shape[2], 1})}, 3);
  return slice(softmax(all), 3, 0, shape[3]);
}

/// Each sample's new keys and values go behind its own past ones, which a first prompt has none of.
Values groupQueryAttention(const Node& n) {
  refuseInputs(n, 12, 14, "a quantised cache");
  refuseInputs(n, 16, 17, "'query_seqlens'");
  require(!n.flag("sliding_window_cache"), "'sliding_window_cache' is not supported");
  require(n.input().rank() == 3 && n.input(5) && !n.input(3) == !n.input(4),
          "it needs a query of 3 axes, 'seqlens_k', and either both parts of the past or neither");
  const auto [batch, length] = std::pair(n.input().shape()[0], n.input().shape()[1]);
  const std::int64_t total = n.integer("total_sequence_length");
  const Value ends = reshape(cast(n.input(5), DataType::INT64), {batch, 1}) + 1;
  const Value begins = total == length ? zerosLike(ends) : ends - length;
  const Values heads = groupedHeads(n, begins);
  const auto present = [&](Value fresh, Value past) {
    if (!past) past = slice(fresh, 2, 0, 0);
    require(past.rank() == 4, "the past must have 4 axes, but has the shape {}", past.shape());
    const Shape pads{0, 0, 0, 0, 0, 0, std::max<std::int64_t>(total - past.shape()[2], 0), 0};
    return tensorScatter(pad(past, pads), fresh, begins);
  };
  const Value k = present(heads[1], n.input(3));
  const Value v = present(heads[2], n.input(4));

  Value scores = scoresOf(n, heads[0], slice(k, 2, 0, total));
  if (const double cap = n.real("softcap", 0); cap != 0) scores = tanh(scores / cap) * cap;
  const Value key = iota(n.graph(), total, 3, 4);
  const Value query = reshape(begins, {batch, 1, 1, 1}) + iota(n.graph(), length, 2, 4);
  Value allowed = less(key, reshape(ends, {batch, 1, 1, 1}));
  if (n.flag("causal", true)) allowed = logicalAnd(allowed, less(key, query + 1));
  if (const std::int64_t window = n.integer("local_window_size", -1); window >= 0) {
    allowed = logicalAnd(allowed, less(query - key, window));
  }
  const Value weights =
      softmaxWithSink(n, plus(scores, n.input(10)), biasFromMask(allowed, scores.type()));
  const Value values = repeatHeads(slice(v, 2, 0, total), scores.shape()[1]);
  return {mergeHeads(matMul(weights, values)), k, v};
}

}  // namespace

Operators microsoft() {
  Operators operators = takingLiveRows({
      formula("Gelu", {}, [](const Node& n) { return gelu(n.input()); }),
      formula("BiasGelu", {2}, [](const Node& n) { return gelu(n.input(0) + n.input(1)); }),
      formula("FastGelu", {1, 2},
              [](const Node& n) { return gelu(plus(n.input(0), n.input(1)), "tanh"); }),
      formula("QuickGelu", {},
              [](const Node& n) { return swish(n.input(), n.real("alpha", 1.702)); }),
      formula("FusedMatMul", {2}, fusedMatMul),
      formula("SkipLayerNormalization", {3, 5}, skipLayerNormalization),
      formula("SkipSimplifiedLayerNormalization", {3, 4}, skipSimplifiedLayerNormalization),
      formula("FusedGemm", {2, 3}, fusedGemm),
      formula("FusedConv", {2, 4}, fusedConv),
      formula("DynamicQuantizeMatMul", {3, 5}, dynamicQuantizeMatMul).withStatic({{2}}),
      formula("MatMulIntegerToFloat", {4, 7}, matMulIntegerToFloat).withStatic({{3}}),
  });
  const Operators onSequences{
      formula("EmbedLayerNormalization", {1, 9}, embedLayerNormalization),
      formula("RotaryEmbedding", {4}, fusedRotation),
      formula("Attention", {2, 7}, fusedAttention),
      formula("MultiHeadAttention", {1, 10}, multiHeadAttention),
      formula("GroupQueryAttention", {1, 17}, groupQueryAttention)
          .withStatic({{6, "total_sequence_length"}}),
      // The scales of quantised weights are frozen with them.
      formula("QEmbedLayerNormalization", {1, 18}, quantizedEmbedLayerNormalization)
          .withStatic({{8}, {9}, {10}, {11}, {12}}),
      formula("QAttention", {5, 9}, quantizedAttention).withStatic({{4}}),
  };
  operators.insert(operators.end(), onSequences.begin(), onSequences.end());
  for (Operator& definition : operators) definition.domain = microsoftDomain;
  // ONNX Runtime puts this one into ONNX's own domain.
  operators.push_back(formula("SimplifiedLayerNormalization", {2}, [](const Node& n) {
                        return rmsNorm(n.inputs(), n.attributes());
                      }).with(&Operator::takesLiveRows));
  return operators;
}

}  // namespace abele::ops
