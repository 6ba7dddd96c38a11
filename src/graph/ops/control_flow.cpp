// Shapes are static, so control flow becomes straight-line code: loops are unrolled, and a choice
// that depends on data computes both sides. Every transform then works through it, autodiff too.

#include <algorithm>
#include <limits>
#include <set>

#include "core/limits.hpp"
#include "graph/ir/evaluate.hpp"
#include "graph/ir/subgraph.hpp"
#include "graph/ir/unrolling.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/sequences.hpp"

namespace abele::ops {
namespace {

Value asCondition(Value value) {
  require(value.type() == DataType::BOOL && value.size() == 1,
          "a condition must be one BOOL, but is {}", toString(value.info()));
  return reshape(value, {});
}

std::optional<bool> ifKnown(Value condition) {
  if (!condition->isConstant()) return std::nullopt;
  return *evaluate(condition)[0].data<bool>();
}

/// The same value, which takes a gradient only where the condition holds. Code that should not have
/// run may give NaN, and a gradient of zero times that must not reach the weights.
Value gated(Value value, Value condition) {
  return isFloat(value.type()) && !value->isConstant() ? where(condition, value, detach(value))
                                                       : value;
}

/// Runs a subgraph whose results count only if the condition holds.
Values runIf(Value condition, const Node& n, const OnnxGraph& body, Values inputs) {
  Renaming captures;
  for (const std::string& name : namesCapturedBy(body)) {
    captures[name] = lastingName(gated(n.graph().getTensor(name), condition));
  }
  for (Value& input : inputs) input = gated(input, condition);
  return inlineSubgraph(n, body, inputs, captures);
}

Value choose(Value condition, Value a, Value b) {
  require(a.info() == b.info(), "whether a result is {} or {} depends on data, and shapes must not",
          toString(a.info()), toString(b.info()));
  return where(condition, a, b);
}

Values branch(const Node& n) {
  const Value condition = asCondition(n.input());
  const OnnxGraph& thenBranch = subgraphOf(n, "then_branch");
  const OnnxGraph& elseBranch = subgraphOf(n, "else_branch");
  if (const std::optional<bool> taken = ifKnown(condition)) {
    return inlineSubgraph(n, *taken ? thenBranch : elseBranch, {});
  }
  Values results = runIf(condition, n, thenBranch, {});
  const Values others = runIf(logicalNot(condition), n, elseBranch, {});
  require(others.size() == results.size(), "its branches must have the same number of outputs");
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = choose(condition, results[i], others[i]);
  return results;
}

/// Whether the body of a Loop hands back the condition that it is given.
bool keepsCondition(const OnnxGraph& body) {
  if (body.inputs.size() < 2) return false;
  std::set<std::string> same{body.inputs[1].name};
  for (const OnnxNode& node : body.nodes) {
    if (node.type == "Identity" && !node.inputs.empty() && same.contains(node.inputs[0])) {
      same.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  return same.contains(body.outputs[0].name);
}

Values loop(const Node& n) {
  Graph& graph = n.graph();
  const OnnxGraph& body = subgraphOf(n, "body");
  const std::int64_t limit = n.integer("M", std::numeric_limits<std::int64_t>::max());
  const Value always = scalar(graph, DataType::BOOL, 1);
  Value running = n.input(1) ? asCondition(n.input(1)) : always;
  Values state;
  for (std::size_t i = 2; n.input(i); ++i) state.push_back(n.input(i));
  require(body.outputs.size() > state.size(), "its body must give a condition and {} values",
          state.size());
  std::vector<Values> collected(body.outputs.size() - 1 - state.size());
  const bool mayStop = n.input(1) && !keepsCondition(body);

  for (std::int64_t i = 0; i < limit; ++i) {
    const std::optional<bool> known = ifKnown(running);
    if (known == false) break;
    require(known || collected.empty(),
            "how many outputs it collects depends on data, and shapes must not");
    const std::int64_t leastTrips = known && mayStop ? i + 1 : limit;
    require(leastTrips <= mostIterations,
            "loops are unrolled, so it needs a trip count of at most {}", mostIterations);
    const Repetition repetition(leastTrips);
    requireRoomForNodes(1);
    Values inputs{scalar(graph, DataType::INT64, static_cast<double>(i)), always};
    inputs.insert(inputs.end(), state.begin(), state.end());
    const Values results =
        known ? inlineSubgraph(n, body, inputs) : runIf(running, n, body, inputs);
    for (std::size_t j = 0; j < state.size(); ++j) {
      state[j] = known ? results[1 + j] : choose(running, results[1 + j], state[j]);
    }
    for (std::size_t j = 0; j < collected.size(); ++j)
      collected[j].push_back(results[1 + state.size() + j]);
    if (mayStop)
      running = known ? asCondition(results[0]) : logicalAnd(running, asCondition(results[0]));
  }
  for (const Values& steps : collected) state.push_back(stack(steps, 0));
  return state;
}

Values scanOver(const Node& n, Values state, std::string_view inputDirections) {
  const OnnxGraph& body = subgraphOf(n, "body");
  const std::int64_t scanned = n.integer("num_scan_inputs");
  const std::int64_t carried = std::ssize(state) - scanned;
  const std::int64_t emitted = std::ssize(body.outputs) - carried;
  require(scanned > 0 && carried >= 0 && emitted >= 0,
          "'num_scan_inputs' is {}, which does not fit its inputs and its body", scanned);
  const auto settings = [&](std::string_view name, std::int64_t count) {
    Shape values = n.ints(name, Shape(count, 0));
    require(std::ssize(values) == count, "'{}' must have {} entries", name, count);
    return values;
  };

  std::vector<Values> sequences;
  for (std::int64_t j = 0; j < scanned; ++j) {
    Values& steps = sequences.emplace_back(
        unstack(state[carried + j], settings("scan_input_axes", scanned)[j]));
    require(steps.size() == sequences[0].size(), "its sequences must have one length");
    if (settings(inputDirections, scanned)[j] != 0) std::ranges::reverse(steps);
  }
  state.resize(carried);
  std::vector<Values> collected(emitted);
  for (std::size_t t = 0; t < sequences[0].size(); ++t) {
    const Repetition repetition(std::ssize(sequences[0]));
    for (const Values& steps : sequences) state.push_back(steps[t]);
    state = inlineSubgraph(n, body, state);
    for (std::int64_t j = 0; j < emitted; ++j) collected[j].push_back(state[carried + j]);
    state.resize(carried);
  }
  for (std::int64_t j = 0; j < emitted; ++j) {
    if (settings("scan_output_directions", emitted)[j] != 0) std::ranges::reverse(collected[j]);
    state.push_back(stack(collected[j], settings("scan_output_axes", emitted)[j]));
  }
  return state;
}

/// In opset 8, every input and output has a batch axis in front.
Values batchedScan(const Node& n) {
  require(!n.input(0), "opset 8's 'sequence_lens' is not supported");
  std::vector<Values> bySample;
  for (std::size_t i = 1; n.input(i); ++i) {
    const Values samples = unstack(n.input(i), 0);
    if (i == 1) bySample.resize(samples.size());
    require(samples.size() == bySample.size(), "its inputs must have one batch size");
    for (std::size_t b = 0; b < samples.size(); ++b) bySample[b].push_back(samples[b]);
  }
  for (Values& sample : bySample) {
    const Repetition repetition(std::ssize(bySample));
    sample = scanOver(n, sample, "directions");
  }
  Values outputs;
  for (std::size_t j = 0; j < subgraphOf(n, "body").outputs.size(); ++j) {
    Values samples;
    for (const Values& sample : bySample) samples.push_back(sample[j]);
    outputs.push_back(stack(samples, 0));
  }
  return outputs;
}

}  // namespace

Operators controlFlow() {
  constexpr Operator::Count anyOrAbsent{0, Operator::any};
  return {
      formula("If", {}, branch).withStatic({{0}}),
      formula("Loop", anyOrAbsent, loop).withStatic({{0, "M"}, {1}}),
      formula("Scan", anyOrAbsent, batchedScan),
      formula("Scan", {1, Operator::any},
              [](const Node& n) { return scanOver(n, n.inputs(), "scan_input_directions"); })
          .fromOpset(9),
  };
}

}  // namespace abele::ops
