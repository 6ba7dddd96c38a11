#include "graph/ops/bodies.hpp"

#include <algorithm>

#include "core/limits.hpp"
#include "graph/ir/evaluate.hpp"
#include "graph/ir/extent.hpp"
#include "graph/ir/node.hpp"
#include "graph/ir/unrolling.hpp"
#include "graph/ops/containers.hpp"
#include "graph/ops/sequences.hpp"

namespace abele::ops {
namespace {

void requireTensors(const Values& values) {
  require(std::ranges::none_of(values, isContainer),
          "a sequence or an empty optional cannot be a result that depends on data");
}

/// The entries of the turns that ran.
Value trimmed(Value collected, Value count) {
  return count->isConstant() ? collected : markLive(collected, 0, count);
}

/// A sequence that the turns append to is not carried: what they append is collected.
Looped compiled(Graph& graph, const Turns& turns, const Values& initial, const LoopBody& body) {
  Values tensors = initial;
  std::erase_if(tensors, isSequence);
  requireTensors(tensors);
  std::vector<bool> isAppendedTo(initial.size());
  Looped looped = loop(graph, turns, tensors, [&](Value number, const Values& carried) {
    Values state;
    for (auto next = carried.begin(); const Value each : initial)
      state.push_back(isSequence(each) ? unknownSequence(graph) : *next++);
    Turn turn = body(number, state);
    const Values next = std::exchange(turn.carried, {});
    for (std::size_t i = 0; i < state.size(); ++i) {
      if (!isSequence(initial[i])) {
        turn.carried.push_back(next[i]);
      } else if (const Values entries = appendedTo(state[i], next[i]); !entries.empty()) {
        isAppendedTo[i] = true;
        turn.collected.push_back(stack(entries, 0));
      }
    }
    requireTensors(turn.carried);
    requireTensors(turn.collected);
    return turn;
  });

  for (Value& each : looped.collected) each = trimmed(each, looped.count);
  Values state = initial;
  for (std::size_t i = state.size(); i-- > 0;) {
    if (isSequence(initial[i]) && !isAppendedTo[i]) continue;
    Values& results = isAppendedTo[i] ? looped.collected : looped.carried;
    const Value last = results.back();
    results.pop_back();
    state[i] =
        isAppendedTo[i]
            ? extended(initial[i], reshape(last, concatenated({last.shape()[0] * last.shape()[1]},
                                                              last.sizes(2, last.rank()))))
            : last;
  }
  return {looped.count, state, looped.collected};
}

/// With the turn's number a constant, and so all that is computed from it.
Looped unrolled(Graph& graph, const Turns& turns, Values state, const LoopBody& body,
                std::string_view reason) {
  Value running = scalar(graph, DataType::BOOL, 1);
  bool mayStop = true;
  std::vector<Values> collected;
  std::int64_t taken = 0;
  for (; taken < turns.most; ++taken) {
    const Value number = scalar(graph, DataType::INT64, static_cast<double>(taken));
    if (turns.count) running = logicalAnd(running, less(number, turns.count));
    const std::optional<bool> known = ifKnown(running);
    if (known == false) break;
    const std::int64_t leastTurns = known && mayStop ? taken + 1 : turns.most;
    require(leastTurns <= mostIterations,
            "it must be unrolled, and so needs a trip count of at most {}, since {}",
            mostIterations, reason);
    const Repetition repetition(leastTurns);
    requireRoomForNodes(1);

    Turn turn;
    if (known) {
      turn = body(number, state);
      state = turn.carried;
    } else {
      const Values next = onlyIf(running, [&] {
        turn = body(number, state);
        require(turn.collected.empty(),
                "it must be unrolled, since {}, and then how many outputs it collects must not "
                "depend on data",
                reason);
        turn.carried.push_back(turn.goesOn ? turn.goesOn : running);
        return turn.carried;
      });
      for (std::size_t i = 0; i < state.size(); ++i) state[i] = choose(running, next[i], state[i]);
      turn.goesOn = choose(running, next.back(), running);
    }
    collected.resize(std::max(collected.size(), turn.collected.size()));
    for (std::size_t i = 0; i < turn.collected.size(); ++i)
      collected[i].push_back(turn.collected[i]);
    require(known || collected.empty(), "how many outputs it collects depends on data");
    mayStop = static_cast<bool>(turn.goesOn);
    if (mayStop) running = turn.goesOn;
  }
  Looped looped{scalar(graph, DataType::INT64, static_cast<double>(taken)), state, {}};
  for (const Values& entries : collected) looped.collected.push_back(stack(entries, 0));
  return looped;
}

int levelsIn(const OnnxGraph& graph) {
  int deepest = 0;
  for (const OnnxNode& node : graph.nodes) {
    for (const OnnxGraph* inner : node.subgraphs()) deepest = std::max(deepest, levelsIn(*inner));
  }
  return 1 + deepest;
}

}  // namespace

std::optional<bool> ifKnown(Value condition) {
  if (!condition->isConstant()) return std::nullopt;
  return *evaluate(condition)[0].data<bool>();
}

Values onlyIf(Value condition, const std::function<Values()>& body) {
  const Turns turns{1, cast(condition, DataType::INT64)};
  std::vector<std::optional<Extent>> extents;
  const auto turn = [&](Value, const Values&) {
    Values given = body();
    requireTensors(given);
    std::ranges::transform(given, std::back_inserter(extents), extentOf);
    std::ranges::transform(given, given.begin(), atBound);
    for (const std::optional<Extent>& extent : extents) {
      if (extent) given.push_back(extent->count);
    }
    return Turn{.collected = given};
  };
  Values results = loop(condition.graph(), turns, {}, turn).collected;
  for (Value& result : results) result = squeeze(result, {0});
  for (std::size_t i = 0, count = extents.size(); i < extents.size(); ++i) {
    if (const auto& extent = extents[i])
      results[i] = markLive(results[i], extent->axis, where(condition, results[count++], 0));
  }
  results.resize(extents.size());
  return results;
}

Value choose(Value condition, Value a, Value b) {
  if (const std::optional<Extent> extent = extentOf(extentOf(a) ? a : b);
      extent && a.rank() == b.rank()) {
    const std::int64_t axis = extent->axis;
    const auto roomy = [&](Value x) {
      Shape pads(2 * x.rank(), 0);
      pads[x.rank() + axis] = std::max(a.shape()[axis], b.shape()[axis]) - x.shape()[axis];
      require(!extentOf(x) || isLiveAlong(x, {axis}),
              "which axis of a result has a size that is known only at run time depends on data");
      return pad(atBound(x), pads);
    };
    return markLive(choose(condition, roomy(a), roomy(b)), axis,
                    where(condition, sizeAlong(a, axis), sizeAlong(b, axis)));
  }
  require(a.info() == b.info(), "whether a result is {} or {} depends on data, and shapes must not",
          toString(a.info()), toString(b.info()));
  return where(condition, a, b);
}

Looped repeat(Graph& graph, const OnnxGraph& source, const Turns& turns, const Values& initial,
              const LoopBody& body) {
  // Each level that may be tried twice doubles the time that it takes to find a mistake within.
  constexpr int mostLevels = 6;
  try {
    return compiled(graph, turns, initial, body);
  } catch (const InternalError&) {
    throw;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    if (levelsIn(source) > mostLevels) throw;
    return unrolled(graph, turns, initial, body, error.what());
  }
}

}  // namespace abele::ops
