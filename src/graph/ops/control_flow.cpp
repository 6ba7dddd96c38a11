// If, Loop and Scan.

#include <algorithm>

#include "graph/ir/evaluate.hpp"
#include "graph/ir/extent.hpp"
#include "graph/ir/size_ranges.hpp"
#include "graph/ir/subgraph.hpp"
#include "graph/ops/bodies.hpp"
#include "graph/ops/branches.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/light_branches.hpp"

namespace abele::ops {
namespace {

Value asCondition(Value value) {
  require(value.type() == DataType::BOOL && value.size() == 1,
          "a condition must be one BOOL, but is {}", toString(value.info()));
  return reshape(value, {});
}

Values branch(const Node& n) {
  const Value condition = asCondition(n.input());
  const auto run = [&](std::string_view name) {
    return inlineSubgraph(n, subgraphOf(n, name), {});
  };
  if (const std::optional<bool> taken = ifKnown(condition))
    return run(*taken ? "then_branch" : "else_branch");
  if (const std::optional<Values> results = withoutBranching(n, condition)) return *results;
  Values results = onlyIf(condition, [&] { return run("then_branch"); });
  const Values others = onlyIf(logicalNot(condition), [&] { return run("else_branch"); });
  require(others.size() == results.size(), "its branches must have the same number of outputs");
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = choose(condition, results[i], others[i]);
  return results;
}

Turns turnsOf(const Node& n) {
  Turns turns;
  if (const Value limit = n.input(0)) {
    require(isInteger(limit.type()) && limit.size() == 1,
            "the trip count must be one integer, but is {}", toString(limit.info()));
    turns.count = cast(reshape(limit, {}), DataType::INT64);
    if (limit->isConstant()) {
      const std::int64_t most = evaluate(turns.count)[0].toVector<std::int64_t>()[0];
      turns = {std::max<std::int64_t>(most, 0)};
    }
  }
  if (n.input(1) && ifKnown(asCondition(n.input(1))) != true) {
    const Value most = constant(n.graph(), Array::of<std::int64_t>({}, {turns.most}));
    turns.count = where(asCondition(n.input(1)), turns.count ? turns.count : most, 0);
  }
  return turns;
}

/// The carried values, and then those that were collected.
Values allOf(Looped looped, const Node& n) {
  looped.carried.insert(looped.carried.end(), looped.collected.begin(), looped.collected.end());
  require(std::ssize(looped.carried) >= n.outputCount(),
          "it has {} outputs, but gives {}. If it is unrolled, it needs a turn to collect from",
          n.outputCount(), looped.carried.size());
  return looped.carried;
}

Values countedLoop(const Node& n) {
  const OnnxGraph& source = subgraphOf(n, "body");
  Values initial;
  for (std::size_t i = 2; n.input(i); ++i) initial.push_back(n.input(i));
  require(source.outputs.size() > initial.size(), "its body must give a condition and {} values",
          initial.size());
  const Turns turns = turnsOf(n);
  const auto body = [&](Value number, Values inputs) {
    const Value holds = scalar(n.graph(), DataType::BOOL, 1);
    inputs.insert(inputs.begin(), {boundedBy(number, turns.most - 1), holds});
    const Values results = inlineSubgraph(n, source, inputs);
    const bool mayStop = n.input(1) && beforeIdentities(results[0]) != holds;
    const auto collected = results.begin() + 1 + std::ssize(initial);
    return Turn{{results.begin() + 1, collected},
                {collected, results.end()},
                mayStop ? asCondition(results[0]) : Value()};
  };
  return allOf(repeat(n.graph(), source, turns, initial, body), n);
}

Value reversed(Value x, std::int64_t axis) {
  return stridedSlice(x, {{"axes", Axes{axis}},
                          {"starts", Shape{-1}},
                          {"ends", Shape{-x.shape()[axis] - 1}},
                          {"steps", Shape{-1}}});
}

Values scanOver(const Node& n, Values inputs, std::string_view inputDirections) {
  const OnnxGraph& source = subgraphOf(n, "body");
  const std::int64_t scanned = n.integer("num_scan_inputs");
  const std::int64_t carried = std::ssize(inputs) - scanned;
  const std::int64_t emitted = std::ssize(source.outputs) - carried;
  require(scanned > 0 && carried >= 0 && emitted >= 0,
          "'num_scan_inputs' is {}, which does not fit its inputs and its body", scanned);
  const auto setting = [&](std::string_view name, std::int64_t index, std::int64_t count) {
    const Shape values = n.ints(name, Shape(count, 0));
    require(std::ssize(values) == count, "'{}' must have {} entries", name, count);
    return values[index];
  };

  Values sequences;
  for (std::int64_t j = 0; j < scanned; ++j) {
    Value x = inputs[carried + j];
    const std::int64_t axis = normaliseAxis(setting("scan_input_axes", j, scanned), x.rank());
    x = transpose(x, movingAxis(x.rank(), axis, 0));
    sequences.push_back(setting(inputDirections, j, scanned) != 0 ? reversed(x, 0) : x);
  }
  const Value length = matchSizes(sequences, Axes(scanned, 0));
  for (const Value x : sequences)
    require(x.shape()[0] == sequences[0].shape()[0], "its sequences must have one length");
  inputs.resize(carried);
  const auto body = [&](Value number, Values state) {
    for (const Value sequence : sequences) state.push_back(entryOf(sequence, number));
    const Values results = inlineSubgraph(n, source, state);
    return Turn{{results.begin(), results.begin() + carried},
                {results.begin() + carried, results.end()}};
  };
  Looped looped = repeat(n.graph(), source, {sequences[0].shape()[0], length}, inputs, body);
  for (std::int64_t j = 0; j < std::ssize(looped.collected); ++j) {
    Value& y = looped.collected[j];
    if (setting("scan_output_directions", j, emitted) != 0) y = reversed(y, 0);
    const std::int64_t axis = normaliseAxis(setting("scan_output_axes", j, emitted), y.rank());
    y = transpose(y, movingAxis(y.rank(), 0, axis));
  }
  return allOf(looped, n);
}

/// In opset 8, every input and output has a batch axis in front.
Values batchedScan(const Node& n) {
  require(!n.input(0), "opset 8's 'sequence_lens' is not supported");
  require(n.input(1) && n.input(1).rank() > 0, "its inputs must have a batch axis");
  const std::int64_t batch = n.input(1).shape()[0];
  const auto body = [&](Value sample, const Values&) {
    Values inputs;
    for (std::size_t i = 1; n.input(i); ++i) {
      inputs.push_back(entryOf(n.input(i), sample));
      require(n.input(i).shape()[0] == batch, "its inputs must have one batch size");
    }
    return Turn{.collected = scanOver(n, inputs, "directions")};
  };
  return loop(n.graph(), {batch}, {}, body).collected;
}

}  // namespace

Operators controlFlow() {
  constexpr Operator::Count anyOrAbsent{0, Operator::any};
  return {
      formula("If", {}, branch).withStatic({{0}}),
      formula("Loop", anyOrAbsent, countedLoop)
          .withStatic({{0}, {1}})
          .with(&Operator::takesLiveRows),
      formula("Scan", anyOrAbsent, batchedScan),
      formula("Scan", {1, Operator::any},
              [](const Node& n) { return scanOver(n, n.inputs(), "scan_input_directions"); })
          .fromOpset(9)
          .with(&Operator::takesLiveRows),
  };
}

}  // namespace abele::ops
