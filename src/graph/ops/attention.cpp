// Attention, and the other layers of language models.

#include <cmath>
#include <limits>

#include "graph/ir/loop.hpp"
#include "graph/ir/subgraph.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/heads.hpp"

namespace abele::ops {
namespace {

/// What the node's mask, causality, window and padding add to scores of this type and shape.
Value attentionBias(const Node& n, Value scores, std::int64_t pastLength) {
  Graph& graph = n.graph();
  const std::int64_t queries = scores.shape()[2];
  const std::int64_t keys = scores.shape()[3];
  Value bias;
  const auto add = [&](Value term) {
    if (term.type() == DataType::BOOL) term = biasFromMask(term, scores.type());
    bias = plus(bias, term);
  };

  if (const Value mask = n.input(3)) {
    require(mask.rank() > 0 && mask.shape().back() <= keys,
            "a mask of shape {} does not fit {} keys", mask.shape(), keys);
    add(mask.type() == DataType::BOOL ? mask : cast(mask, scores.type()));
    Shape missing = mask.shape();
    missing.back() = keys - missing.back();
    const Value padding =
        filled(graph, {scores.type(), missing}, -std::numeric_limits<double>::infinity());
    if (missing.back() > 0) bias = concat({bias, padding}, mask.rank() - 1);
  }

  const Value key = iota(graph, keys, 3, 4);
  Value query = iota(graph, queries, 2, 4) + pastLength;
  if (n.input(6)) {
    const Value lengths = reshape(n.input(6), {scores.shape()[0], 1, 1, 1});
    add(less(key, lengths));
    query = query + (lengths - queries);
  }
  const std::int64_t before = n.integer("left_window_size", -1);
  const std::int64_t after = n.flag("is_causal") ? 0 : n.integer("right_window_size", -1);
  if (before >= 0) add(less(query - key, before + 1.0));
  if (after >= 0) add(less(key - query, after + 1.0));
  return bias;
}

Values attention(const Node& n) {
  const bool packed = n.input(0).rank() == 3;
  const auto heads = [&](std::size_t input, std::string_view count) {
    require(n.input(input).rank() == (packed ? 3 : 4),
            "Q, K and V must all have 3 axes, or all have 4");
    return packed ? splitHeads(n.input(input), n.integer(count)) : n.input(input);
  };
  const Value q = heads(0, "q_num_heads");
  Value k = heads(1, "kv_num_heads");
  Value v = heads(2, "kv_num_heads");
  const std::int64_t newLength = k.shape()[2];
  require(!n.input(4) == !n.input(5), "past_key and past_value go together");
  if (n.input(4)) {
    k = concat({n.input(4), k}, 2);
    v = concat({n.input(5), v}, 2);
  }

  const Value raw = attentionScores(q, k, n.real("scale", 1 / std::sqrt(q.shape()[3])));
  const double cap = n.real("softcap", 0);
  const Value capped = cap == 0 ? raw : tanh(raw / cap) * cap;
  const Value bias = attentionBias(n, capped, k.shape()[2] - newLength);
  const DataType precision = n.dataType("softmax_precision", raw.type());
  const Value weights = cast(maskedSoftmax(cast(capped, precision), bias), q.type());
  const Value y = cast(matMul(cast(weights, v.type()), repeatHeads(v, q.shape()[1])), q.type());

  const Values stages{raw, capped, plus(capped, bias), weights};
  const std::int64_t stage = n.integer("qk_matmul_output_mode", 0);
  require(0 <= stage && stage < 4, "'qk_matmul_output_mode' must be 0 to 3, but is {}", stage);
  return {packed ? mergeHeads(y) : y, k, v, stages[stage]};
}

Value flexAttention(const Node& n) {
  const Value q = n.input(0);
  require(q.rank() == 4, "Q must have 4 axes, but has the shape {}", q.shape());
  const DataType precision = n.dataType("softmax_precision", computeType(q.type()));
  const auto modified = [&](Value x, std::string_view attribute) {
    if (!n.has(attribute)) return x;
    const Values results = inlineSubgraph(n, subgraphOf(n, attribute), x);
    require(results.size() == 1 && results[0].info() == x.info(), "'{}' must give one {}",
            attribute, toString(x.info()));
    return results[0];
  };
  const Value scores =
      attentionScores(widen(q), widen(n.input(1)), n.real("scale", 1 / std::sqrt(q.shape()[3])));
  const Value weights =
      modified(softmax(modified(cast(scores, precision), "score_mod")), "prob_mod");
  const Value v = repeatHeads(widen(n.input(2)), q.shape()[1]);
  return cast(matMul(cast(weights, v.type()), v), q.type());
}

Value rotaryEmbedding(const Node& n) {
  const bool packed = n.input().rank() == 3;
  const Value x = packed ? splitHeads(n.input(), n.integer("num_heads")) : n.input();
  require(x.rank() == 4, "the input must have 3 or 4 axes, but has the shape {}", x.shape());
  const std::int64_t stated = n.integer("rotary_embedding_dim", 0);
  const std::int64_t pairs = (stated == 0 ? x.shape()[3] : stated) / 2;
  const auto angles = [&](Value cache) {
    const Value rows = n.input(3) ? gather(cache, n.input(3)) : cache;
    require(rows.rank() == 3 && rows.shape()[2] == pairs,
            "a cache of shape {} does not hold {} angles for each token", cache.shape(), pairs);
    return unsqueeze(rows, 1);
  };
  const Value y = rotate(x, angles(n.input(1)), angles(n.input(2)), n.flag("interleaved"));
  return packed ? mergeHeads(y) : y;
}

/// The state of each head is a [key width, value width] matrix, updated a token at a time.
Values linearAttention(const Node& n) {
  const std::string rule =
      n.oneOf("update_rule", {"linear", "gated", "delta", "gated_delta"}, "gated_delta");
  const bool gated = rule == "gated" || rule == "gated_delta";
  const bool delta = rule == "delta" || rule == "gated_delta";
  require(gated == !!n.input(4) && delta == !!n.input(5), "the rule {} takes {} decay and {} beta",
          rule, gated ? "a" : "no", delta ? "a" : "no");

  const std::int64_t keyHeads = n.integer("kv_num_heads");
  const std::int64_t heads = n.integer("v_num_heads", 0) != 0 ? n.integer("v_num_heads") : keyHeads;
  const std::int64_t outputHeads = std::max(heads, n.integer("q_num_heads"));
  const auto split = [&](std::size_t input, std::int64_t count) {
    return splitHeads(widen(n.input(input)), count);
  };
  const Value q = repeatHeads(split(0, n.integer("q_num_heads")), outputHeads);
  const Value k = repeatHeads(split(1, keyHeads), heads);
  const Value v = split(2, heads);
  const Value decay = gated ? exp(split(4, heads)) : Value();
  const Value beta =
      delta ? split(5, n.input(5).shape().empty() ? 0 : n.input(5).shape().back()) : Value();

  const auto [batch, length] = std::pair(q.shape()[0], q.shape()[2]);
  const Shape stateShape{batch, heads, k.shape()[3], v.shape()[3]};
  const Value past =
      n.input(3) ? cast(n.input(3), q.type()) : filled(n.graph(), {q.type(), stateShape}, 0);
  require(past.shape() == stateShape, "past_state must have the shape {}, but has {}", stateShape,
          past.shape());
  const auto step = [&](Value t, const Values& last) {
    const auto row = [&](Value x) { return unsqueeze(entryOf(x, t, 2), 2); };
    const auto column = [&](Value x) { return transpose(row(x), {0, 1, 3, 2}); };
    Value state = gated ? last[0] * column(decay) : last[0];
    const Value update = delta ? row(beta) * (row(v) - matMul(row(k), state)) : row(v);
    state = state + column(k) * update;
    return Turn{state, {squeeze(matMul(row(q), repeatHeads(state, outputHeads)), {2}), state}};
  };
  const auto [count, last, all] = loop(n.graph(), {length}, past, step);

  const double scale = n.real("scale", 0) != 0 ? n.real("scale") : 1 / std::sqrt(k.shape()[3]);
  const DataType stateType = (n.input(3) ? n.input(3) : n.input(0)).type();
  return {cast(mergeHeads(transpose(all[0], {1, 2, 0, 3}) * scale), n.input().type()),
          cast(last[0], stateType), cast(transpose(all[1], {1, 0, 2, 3, 4}), stateType)};
}

Values causalConvolution(const Node& n) {
  const Value x = n.input(0);
  const Value weights = n.input(1);
  const std::int64_t dilation = n.integer("dilation", 1);
  require(x.rank() == 3 && weights.rank() == 3 && weights.shape()[2] > 0 && dilation > 0,
          "an input of shape {}, weights of shape {} and a dilation of {} do not fit", x.shape(),
          weights.shape(), dilation);
  const std::string activation = n.oneOf("activation", {"none", "silu", "swish"}, "none");
  const std::int64_t length = x.shape()[2];
  const Shape stateShape{x.shape()[0], x.shape()[1],
                         elementCount({weights.shape()[2] - 1, dilation})};
  const Value past = n.input(3) ? n.input(3) : filled(n.graph(), {x.type(), stateShape}, 0);
  require(past.shape() == stateShape, "past_state must have the shape {}, but has {}", stateShape,
          past.shape());
  if (length == 0) return {x, past};

  const Value whole = concat({past, x}, 2);
  const Value bias = n.input(2) ? widen(n.input(2)) : Value();
  const Value y = abele::conv({widen(whole), widen(weights), bias},
                              {{"group", x.shape()[1]}, {"dilations", Shape{dilation}}});
  return {cast(activation == "none" ? y : swish(y, 1), x.type()),
          slice(whole, 2, length, length + stateShape[2])};
}

/// With static shapes, each token is multiplied by every group, and its own are then picked.
Value groupedMatMul(const Node& n) {
  const Value x = n.input(0);
  const Value chosen = n.input(2);
  require(x.rank() == 2 && n.input(1).rank() == 3 && chosen.rank() == 2,
          "the input, the weights and the indices must have 2, 3 and 2 axes");
  const Value weights =
      transpose(widen(n.input(1)), n.flag("transB") ? Axes{2, 0, 1} : Axes{1, 0, 2});
  const auto [depth, groups, width] =
      std::tuple(weights.shape()[0], weights.shape()[1], weights.shape()[2]);
  Value all = reshape(matMul(widen(x), reshape(weights, {depth, groups * width})),
                      {x.shape()[0], groups, width});
  if (n.input(3)) all = all + widen(n.input(3));
  const Value indices = unsqueeze(chosen, 2);
  return cast(takeClass(all, indices, 1), x.type());
}

Value gatedBy(const Node& n, Value gate) {
  require(gate.shape() == n.input(1).shape(), "A and B must have one shape, but have {} and {}",
          gate.shape(), n.input(1).shape());
  return cast(gate * widen(n.input(1)), n.input().type());
}

}  // namespace

Operators attentions() {
  return {
      formula("Attention", {3, 7}, attention),
      formula("FlexAttention", {3}, flexAttention).in("ai.onnx.preview"),
      formula("RotaryEmbedding", {3, 4}, rotaryEmbedding),
      formula("LinearAttention", {3, 6}, linearAttention),
      formula("CausalConvWithState", {2, 4}, causalConvolution),
      formula("GroupedMatMul", {3, 4}, groupedMatMul),
      formula("Swish", {},
              [](const Node& n) {
                const Value x = widen(n.input());
                return cast(x * sigmoid(x * n.real("alpha", 1)), n.input().type());
              })
          .with(&Operator::takesLiveRows),
      formula("SwiGLU", {2},
              [](const Node& n) { return gatedBy(n, swish(widen(n.input()), n.real("alpha", 1))); })
          .with(&Operator::takesLiveRows),
      formula("GeGLU", {2},
              [](const Node& n) {
                return gatedBy(n, gelu(widen(n.input()), n.text("approximate", "none")));
              })
          .with(&Operator::takesLiveRows),
  };
}

}  // namespace abele::ops
