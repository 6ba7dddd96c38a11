// The losses of ai.graphcore. Each works in float for a 16-bit type.

#include <limits>

#include "graph/ir/loop.hpp"
#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

/// A mean divides by `count`.
Value reduced(const Node& n, Value losses, Value count) {
  const std::string reduction = n.oneOf("reduction", {"Sum", "Mean", "None"}, "Mean");
  if (reduction == "None") return losses;
  return reduction == "Sum" ? sumAll(losses) : sumAll(losses) / count;
}

Value reduced(const Node& n, Value losses) {
  return reduced(n, losses, scalarLike(losses, losses.size()));
}

Value l1(const Node& n) {
  requireFloat(n.input());
  return cast(reduced(n, abs(widen(n.input()))) * n.real("lambda"), n.input().type());
}

Value identityLoss(const Node& n) { return cast(reduced(n, widen(n.input())), n.input().type()); }

Value integersOf(const Node& n, std::size_t index, std::string_view role, const Shape& shape) {
  const Value input = n.input(index);
  require(isInteger(input.type()) && input.shape() == shape,
          "the {} must be integers of shape {}, but are {}", role, shape, toString(input.info()));
  return cast(input, DataType::INT64);
}

Value negativeLogLikelihood(const Node& n) {
  const Value scores = n.input();
  requireFloat(scores);
  const std::int64_t classAxis = normaliseAxis(-1, scores.rank());
  const Value labels = integersOf(n, 1, "labels", scores.sizes(0, classAxis));
  // The attribute is an int, which unsigned labels match by their bits.
  const Value ignored =
      n.has("ignoreIndex")
          ? equal(n.input(1), cast(scalarLike(labels, n.integer("ignoreIndex")), n.input(1).type()))
          : filled(n.graph(), {DataType::BOOL, labels.shape()}, 0);
  const Value classes = unsqueeze(where(ignored, 0, labels), classAxis);
  const Value taken = takeClass(scores, classes, classAxis);
  Value p = widen(reshape(taken, labels.shape()));
  if (!n.flag("inputIsLogProbability")) {
    const double least = scores.type() == DataType::FLOAT16 ? 6.104e-5 : 1e-7;
    // A probability that is raised to the floor keeps a gradient, or it would never recover.
    p = log(where(less(p, least), p - detach(p) + least, p));
  }
  const Value kept = sumAll(cast(logicalNot(ignored), p.type()));
  return cast(reduced(n, where(ignored, 0, -p), maximum(kept, scalarLike(kept, 1))), scores.type());
}

/// Stands for the logarithm of 0, whose own gradient would be NaN.
constexpr double impossible = -1e30;

/// Entry s of each row is entry s - distance of x.
Value shifted(Value x, std::int64_t distance, double fill) {
  const Value front = filled(x.graph(), {x.type(), {x.shape()[0], distance}}, fill);
  return slice(concat({front, x}, 1), 1, 0, x.shape()[1]);
}

/// [N, S] targets as [N, 2S + 1] states, with a blank before, between and after them.
Value interleaved(Value targets, std::int64_t blank) {
  const std::int64_t batch = targets.shape()[0];
  const Value column = unsqueeze(targets, 2);
  const Value pairs = concat({filled(targets.graph(), column.info(), blank), column}, 2);
  const Value last = filled(targets.graph(), {targets.type(), {batch, 1}}, blank);
  return concat({reshape(pairs, {batch, 2 * targets.shape()[1]}), last}, 1);
}

Value logSumExp(Value x, std::int64_t axis) { return squeeze(abele::logSumExp(x, {axis}), {axis}); }

/// The log probability of being in each state after the last frame, over all alignments.
Value alignments(Value logProbabilities, Value states, Value frameCounts) {
  Graph& graph = states.graph();
  const std::int64_t frames = logProbabilities.shape()[0];
  const Shape layer = concatenated({1}, states.shape());
  Value emitted = takeClass(logProbabilities, reshape(states, layer), 2);
  emitted = where(less(emitted, impossible), impossible, emitted);
  // Only a blank between two different labels can be left out.
  const Value cannotSkip = equal(states, shifted(states, 2, -1));

  const Value isFirst = equal(iota(graph, states.shape()[1], 1, 2), 0);
  const Value first =
      where(isFirst, 0, filled(graph, {emitted.type(), states.shape()}, impossible));
  const auto step = [&](Value frame, const Values& last) {
    const Value alpha = last[0];
    Values ways{alpha, shifted(alpha, 1, impossible),
                where(cannotSkip, impossible, shifted(alpha, 2, impossible))};
    for (Value& way : ways) way = reshape(way, layer);
    const Value next = logSumExp(concat(ways, 0), 0) + entryOf(emitted, frame);
    return Turn{where(less(frame, cast(frameCounts, frame.type())), next, alpha)};
  };
  return loop(graph, {frames}, first, step).carried[0];
}

/// Connectionist temporal classification.
Value ctc(const Node& n) {
  const Value x = n.input();
  requireFloat(x);
  require(x.rank() == 3 && n.input(1).rank() == 2,
          "it needs log probabilities [T, N, C] and targets [N, S], but has {} and {}", x.shape(),
          n.input(1).shape());
  const std::int64_t batch = x.shape()[1];
  const std::int64_t longest = n.input(1).shape()[1];
  const std::int64_t blank = n.integer("blank", 0);
  const Value frameCounts = reshape(integersOf(n, 2, "input lengths", {batch}), {batch, 1});
  const Value lengths = reshape(integersOf(n, 3, "target lengths", {batch}), {batch, 1});
  const Value targets = where(less(iota(n.graph(), longest, 1, 2), lengths),
                              integersOf(n, 1, "targets", {batch, longest}), blank);

  const Value alpha = alignments(widen(x), interleaved(targets, blank), frameCounts);
  const Value fromEnd = lengths * 2 - iota(n.graph(), 2 * longest + 1, 1, 2);
  const Value isFinal = logicalOr(equal(fromEnd, 0), equal(fromEnd, 1));
  Value losses = -logSumExp(where(isFinal, alpha, impossible), 1);
  const double unreachable = n.flag("zeroInfinity") ? 0 : std::numeric_limits<double>::infinity();
  losses = where(less(-impossible / 2, losses), unreachable, losses);
  if (n.text("reduction", "Mean") == "Mean") {
    losses =
        losses / cast(reshape(maximum(lengths, scalarLike(lengths, 1)), {batch}), losses.type());
  }
  const std::int64_t type = n.integer("outDataType", 0);
  return cast(reduced(n, losses), type == 0 ? x.type() : dataTypeFromOnnx(type));
}

}  // namespace

Operators graphcoreLosses() {
  return {
      formula("L1", {}, l1).in(graphcoreDomain),
      formula("IdentityLoss", {}, identityLoss).in(graphcoreDomain),
      formula("Nll", {2}, negativeLogLikelihood).in(graphcoreDomain),
      formula("Ctc", {4}, ctc).in(graphcoreDomain),
  };
}

}  // namespace abele::ops
