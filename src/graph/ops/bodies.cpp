#include "graph/ops/bodies.hpp"

#include <algorithm>
#include <variant>

#include "core/limits.hpp"
#include "graph/ir/extent.hpp"
#include "graph/ir/node.hpp"
#include "graph/ir/size_ranges.hpp"
#include "graph/ir/unrolling.hpp"
#include "graph/ops/branches.hpp"
#include "graph/ops/containers.hpp"
#include "graph/ops/sequences.hpp"

namespace abele::ops {
namespace {

/// One way of taking the turns.
using Repeater = std::function<Looped(const Values& initial, const LoopBody& body)>;

/// A sequence that the turns append to is not carried: what they append is collected. All that is
/// collected is cut to the turns that ran.
Looped collectingAppends(Graph& graph, const Values& initial, const LoopBody& body,
                         const Repeater& repeater) {
  Values tensors = initial;
  std::erase_if(tensors, isSequence);
  requireTensors(tensors);
  std::optional<std::vector<std::size_t>> appends;
  Looped looped = repeater(tensors, [&](Value number, const Values& carried) {
    Values state;
    for (auto next = carried.begin(); const Value each : initial)
      state.push_back(isSequence(each) ? unknownSequence(graph) : *next++);
    Turn turn = body(number, state);
    const Values next = std::exchange(turn.carried, {});
    std::vector<std::size_t> counts(state.size());
    for (std::size_t i = 0; i < state.size(); ++i) {
      if (!isSequence(initial[i])) {
        turn.carried.push_back(next[i]);
      } else if (const Values entries = appendedTo(state[i], next[i]); !entries.empty()) {
        counts[i] = entries.size();
        turn.collected.push_back(stack(entries, 0));
      }
    }
    require(appends.value_or(counts) == counts,
            "data ends it, so each turn must append as many entries to a sequence");
    appends = counts;
    requireTensors(turn.carried);
    requireTensors(turn.collected);
    return turn;
  });

  for (Value& each : looped.collected)
    each = looped.count->isConstant() ? each : markLive(each, 0, looped.count);
  Values state = initial;
  for (std::size_t i = state.size(); i-- > 0;) {
    const bool isAppendedTo = appends && (*appends)[i] > 0;
    if (isSequence(initial[i]) && !isAppendedTo) continue;
    Values& results = isAppendedTo ? looped.collected : looped.carried;
    const Value last = results.back();
    results.pop_back();
    state[i] =
        isAppendedTo
            ? extended(initial[i], reshape(last, concatenated({last.shape()[0] * last.shape()[1]},
                                                              last.sizes(2, last.rank()))))
            : last;
  }
  return {looped.count, state, looped.collected};
}

/// A loop that carries values with live axes at their first bounds, and their counts beside them.
/// If its body makes a further axis live, it fails, and leaves that in `axes` for another try.
Looped carryingCounts(Graph& graph, const Turns& turns, const Values& initial, const LoopBody& body,
                      Axes& axes) {
  axes.resize(initial.size(), noAxis);
  const auto noteAxes = [&](const Values& values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::optional<Extent> extent = extentOf(values[i]);
      if (extent && extent->axis < initial[i].rank()) axes[i] = extent->axis;
    }
  };
  noteAxes(initial);
  const Axes live = axes;
  const auto parted = [&](Values values) {
    for (std::size_t i = 0; i < live.size(); ++i) {
      if (live[i] == noAxis) continue;
      values.push_back(sizeAlong(values[i], live[i]));
      values[i] =
          withRoomFor(values[i], live[i], std::max<std::int64_t>(initial[i].shape()[live[i]], 2));
    }
    return values;
  };
  const auto joined = [&](Values values) {
    for (std::size_t i = 0, count = live.size(); i < live.size(); ++i) {
      if (live[i] != noAxis) values[i] = markLive(values[i], live[i], values[count++]);
    }
    values.resize(live.size());
    return values;
  };
  Looped looped = loop(graph, turns, parted(initial), [&](Value number, const Values& carried) {
    Turn turn = body(number, joined(carried));
    for (std::size_t i = 0; i < live.size(); ++i) {
      require(turn.carried[i].rank() == initial[i].rank(), "a turn takes {} and hands on {}",
              toString(initial[i].info()), toString(turn.carried[i].info()));
    }
    noteAxes(turn.carried);
    turn.carried = parted(turn.carried);
    return turn;
  });
  looped.carried = joined(looped.carried);
  return looped;
}

void requireFewTurns(std::int64_t turns, std::string_view reason) {
  require(turns <= mostIterations,
          "it must be unrolled, and so needs a trip count of at most {}, since {}", mostIterations,
          reason);
}

void appendEach(std::vector<Values>& lists, const Values& entries) {
  lists.resize(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) lists[i].push_back(entries[i]);
}

/// Unrolls the turns from `first` on, each as a branch. A turn runs only if all before it did, so
/// it takes what the last one gave, in shapes that do not depend on where data ends the loop.
Looped asBranches(const Turns& turns, std::int64_t first, Value running, Values state,
                  const LoopBody& body, std::string_view reason) {
  Looped looped{scalar(running.graph(), DataType::INT64, 0), state, {}};
  std::vector<Values> collected;
  bool isLast = false;
  for (std::int64_t taken = first; taken < turns.most && !isLast; ++taken) {
    requireFewTurns(taken + 1, reason);
    const Repetition repetition(taken + 1);
    requireRoomForNodes(1);
    const Value number = scalarLike(looped.count, static_cast<double>(taken));
    if (turns.count) running = logicalAnd(running, less(number, turns.count));
    const Values given = onlyIf(running, [&] {
      Turn turn = body(number, state);
      if (!knownPartOf(turn.goesOn, [](Value x) { return x->isConstant() && x->hasProducer(); }))
        requireFewTurns(turns.most, reason);
      isLast = turn.goesOn && ifKnown(turn.goesOn) == false;
      std::ranges::copy(turn.collected, std::back_inserter(turn.carried));
      turn.carried.push_back(turn.goesOn ? turn.goesOn : running);
      return turn.carried;
    });
    for (std::size_t i = 0; i < state.size(); ++i) {
      state[i] = given[i];
      looped.carried[i] = choose(running, state[i], looped.carried[i]);
    }
    appendEach(collected, {given.begin() + std::ssize(state), given.end() - 1});
    looped.count = looped.count + cast(running, DataType::INT64);
    running = choose(running, given.back(), running);
  }
  for (const Values& entries : collected) looped.collected.push_back(stack(entries, 0));
  return looped;
}

/// With the turn's number a constant, and so all that is computed from it.
Looped unrolled(Graph& graph, Turns turns, Values state, const LoopBody& body,
                std::string_view reason) {
  if (const double most = turns.count ? rangesIn(turns.count)[0].most : 0x1p63; most < 0x1p53)
    turns.most = std::clamp<std::int64_t>(static_cast<std::int64_t>(most), 0, turns.most);
  Value running = scalar(graph, DataType::BOOL, 1);
  bool mayStop = true;
  std::vector<Values> collected;
  std::int64_t taken = 0;
  for (; taken < turns.most; ++taken) {
    const Value number = scalar(graph, DataType::INT64, static_cast<double>(taken));
    if (turns.count) running = logicalAnd(running, less(number, turns.count));
    if (ifKnown(running) != true) break;
    const std::int64_t leastTurns = mayStop ? taken + 1 : turns.most;
    requireFewTurns(leastTurns, reason);
    const Repetition repetition(leastTurns);
    requireRoomForNodes(1);
    const Turn turn = body(number, state);
    state = turn.carried;
    appendEach(collected, turn.collected);
    mayStop = static_cast<bool>(turn.goesOn);
    if (mayStop) running = turn.goesOn;
  }
  Looped looped{scalar(graph, DataType::INT64, static_cast<double>(taken)), state, {}};
  for (const Values& entries : collected) looped.collected.push_back(stack(entries, 0));
  if (taken == turns.most || ifKnown(running)) return looped;

  Looped rest = collectingAppends(graph, state, body, [&](const Values& x, const LoopBody& turn) {
    return asBranches(turns, taken, running, x, turn, reason);
  });
  rest.count = rest.count + looped.count;
  for (std::size_t i = 0; i < looped.collected.size(); ++i)
    rest.collected[i] = concat({looped.collected[i], rest.collected[i]}, 0);
  return rest;
}

/// What the function gives, or else why the model does not allow it.
std::variant<Looped, std::string> attempt(const std::function<Looped()>& function, bool isLast) {
  try {
    return function();
  } catch (const InternalError&) {
    throw;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    if (isLast) throw;
    return error.what();
  }
}

int levelsIn(const OnnxGraph& graph) {
  int deepest = 0;
  for (const OnnxNode& node : graph.nodes) {
    for (const OnnxGraph* inner : node.subgraphs()) deepest = std::max(deepest, levelsIn(*inner));
  }
  return 1 + deepest;
}

}  // namespace

Looped repeat(Graph& graph, const OnnxGraph& source, const Turns& turns, const Values& initial,
              const LoopBody& body) {
  // Each level that may be tried twice doubles the time that it takes to find a mistake within.
  constexpr int mostLevels = 6;
  const bool isOnlyTry = levelsIn(source) > mostLevels;
  Axes live;
  const auto compiled = [&] {
    return collectingAppends(graph, initial, body, [&](const Values& x, const LoopBody& turn) {
      return carryingCounts(graph, turns, x, turn, live);
    });
  };
  std::variant<Looped, std::string> result = attempt(compiled, isOnlyTry);
  // The body has made an axis live. Unrolling may keep it fixed, and so comes first if it can.
  const bool carriesLive = std::ranges::count(live, noAxis) < std::ssize(live);
  if (!std::holds_alternative<Looped>(result) && carriesLive && turns.most > mostIterations)
    result = attempt(compiled, /*isLast=*/false);
  if (const auto* looped = std::get_if<Looped>(&result)) return *looped;
  return unrolled(graph, turns, initial, body, std::get<std::string>(result));
}

}  // namespace abele::ops
