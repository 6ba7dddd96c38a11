// A body adds its ops to the graph around it, on placeholders for what changes from turn to turn.
// Those ops that depend on a placeholder then move into a graph of their own.

#include <algorithm>
#include <ranges>
#include <tuple>

#include "graph/ir/copier.hpp"
#include "graph/ir/evaluate.hpp"
#include "graph/ir/extent.hpp"
#include "graph/ir/loop_op.hpp"
#include "graph/ir/random.hpp"
#include "graph/ir/registry.hpp"
#include "graph/ir/size_ranges.hpp"
#include "popart/tensornames.hpp"

namespace abele {
namespace {

/// From its making on, new ops may belong to a body.
class Tracing {
 public:
  /// Unless it is sure to run, a body keeps all that costs time or could fail.
  Tracing(Graph& graph, bool isSureToRun)
      : graph_(graph),
        isSureToRun_(isSureToRun),
        lastOuter_(graph.getOps().empty() ? -1 : graph.getOps().rbegin()->first) {}

  /// Takes the body's ops and the placeholders out of the graph.
  void erase() {
    if (!isSorted_) sortOps();
    // A gradient may have made an op read a younger one.
    for (Op* op : std::views::reverse(inside_)) {
      for (popart::InIndex i = 0; i < std::ssize(op->input->slots); ++i)
        graph_.setInput(op, i, nullptr);
    }
    for (Op* op : inside_) graph_.eraseOp(op);
    for (const Value each : placeholders_) graph_.eraseTensor(each.get());
  }

  Value placeholder(const TensorInfo& info) {
    return placeholders_.emplace_back(graph_.addTensor({}, TensorType::ActGrad, info));
  }

  /// Settles which of the new ops lie in the body. The others take the loop's place in the
  /// schedule.
  void sortOps() {
    isSorted_ = true;
    const std::vector<Op*> ops = newOps();
    for (const Value each : placeholders_) varying_.insert(each.get());
    for (Op* op : ops) {
      if (!op->modifiesIndex(0) || advancesRandomState(*op)) continue;
      assignments.push_back(op);
      varying_.insert(op->inTensor(0));
    }
    for (Op* op : ops) {
      if (liesInside(*op)) {
        inside_.push_back(op);
        varying_.insert(op->output->slots.begin(), op->output->slots.end());
        if (op->hasSideEffect() || !op->pruneable) effects.push_back(op);
      } else {
        Op::Settings settings = graph_.currentSettings;
        settings.origin = op->settings.origin;
        op->settings = std::move(settings);
      }
    }
  }

  bool varies(Value value) const { return varying_.contains(value.get()); }

  std::vector<Op*> assignments;
  std::vector<Op*> effects;

 private:
  std::vector<Op*> newOps() const {
    std::vector<Op*> ops;
    for (const auto& [id, op] : std::views::reverse(graph_.getOps())) {
      if (id <= lastOuter_) break;
      ops.push_back(op.get());
    }
    std::ranges::reverse(ops);
    return ops;
  }

  /// The first random op of a graph adds these, for the whole graph.
  static bool advancesRandomState(const Op& op) {
    return op.input->hasIndex(0) && op.inId(0) == popart::reservedRandomSeedPrefix() &&
           !op.definition->isView && asLoop(op) == nullptr;
  }

  bool liesInside(const Op& op) const {
    if (advancesRandomState(op)) return false;
    if (!op.isPure() || std::ranges::any_of(op.input->slots, [&](Value x) { return varies(x); }))
      return true;
    const bool isFree = op.definition->isView ||
                        std::ranges::all_of(op.input->tensors(), &popart::Tensor::isConstant);
    return !isSureToRun_ && !isFree;
  }

  Graph& graph_;
  bool isSureToRun_;
  popart::OpId lastOuter_;
  bool isSorted_ = false;
  Values placeholders_;
  TensorSet varying_;
  std::vector<Op*> inside_;
};

/// The count is then there, and if it is a constant, `most` is the same.
Turns completed(Graph& graph, Turns turns) {
  if (turns.count && !turns.count->isConstant()) return turns;
  if (turns.count) turns.most = evaluate(turns.count)[0].toVector<std::int64_t>()[0];
  turns.most = std::max<std::int64_t>(turns.most, 0);
  turns.count = constant(graph, Array::of<std::int64_t>({}, {turns.most}));
  return turns;
}

void requireLike(const Values& next, const Values& carried) {
  expect(next.size() == carried.size(), "a next value for each that is carried");
  for (std::size_t i = 0; i < next.size(); ++i) {
    require(next[i].info() == carried[i].info(), "a turn takes {} and hands on {}",
            toString(carried[i].info()), toString(next[i].info()));
  }
}

std::int64_t roomFor(const LoopOp& op, Value count, bool isFixed) {
  if (isFixed || op.most <= mostCollectedTurns) return op.most;
  std::int64_t bytes = 1;
  for (const auto& [id, each] : op.body().getOps()) {
    if (each->definition->isView) continue;
    for (const Value output : each->output->slots) bytes += output.info().nbytes();
  }
  const std::int64_t room =
      std::clamp(bytesForUncountedTurns / bytes, fewestCollectedTurns, mostCollectedTurns);
  return static_cast<std::int64_t>(
      std::clamp(rangesIn(count)[0].most, 1.0, static_cast<double>(room)));
}

/// The op, with a copy of the body, and the inputs that it is yet to get.
std::pair<std::unique_ptr<LoopOp>, Values> outlined(Tracing& tracing, const Turns& turns,
                                                    Values initial, const LoopBody& body) {
  const Value number = tracing.placeholder(turns.count.info());
  Values carried;
  for (const Value each : initial) carried.push_back(tracing.placeholder(each.info()));
  const RandomTurn randomTurn(number);
  Turn turn = body(number, carried);
  requireLike(turn.carried, carried);
  for (const Values* values : {&initial, &turn.carried, &turn.collected}) {
    require(std::ranges::none_of(*values, [](Value x) { return extentOf(x).has_value(); }),
            "a turn takes or gives a tensor whose size is known only at run time");
  }
  if (turn.goesOn && turn.goesOn->isConstant() && *evaluate(turn.goesOn)[0].data<bool>())
    turn.goesOn = {};
  const bool isFixed = turns.count->isConstant() && !turn.goesOn;
  require(!isFixed || turns.most <= mostTurns, "nothing ends it within the limit of {} turns",
          mostTurns);

  tracing.sortOps();
  for (const Op* assignment : tracing.assignments) {
    initial.push_back(carried.emplace_back(assignment->inTensor(0)));
    turn.carried.push_back(assignment->inTensor(1));
  }
  Values inputs;
  auto op = std::make_unique<LoopOp>(number.graph().currentSettings, turns.most, turns.backwards,
                                     carried.size());
  Graph& inner = op->body();
  const auto parameterFor = [&](Value outer) -> Value {
    inputs.push_back(atBound(outer));  // The ops that read it know its count.
    return inner.inputs.emplace_back(inner.addTensor({}, TensorType::ActGrad, outer.info()));
  };
  Copier copier(inner, [&](Value value) {
    if (tracing.varies(value)) return Value();
    // Transforms look for the numbers in a formula.
    constexpr std::int64_t few = 1024;
    const bool isSmall = value->isConstant() && value.size() <= few;
    return isSmall ? constant(inner, evaluate(value)[0]) : parameterFor(value);
  });
  copier.bind(number, parameterFor(turns.count));
  for (std::size_t i = 0; i < carried.size(); ++i)
    copier.bind(carried[i], parameterFor(initial[i]));

  Values results = turn.goesOn;
  results.insert(results.end(), turn.carried.begin(), turn.carried.end());
  results.insert(results.end(), turn.collected.begin(), turn.collected.end());
  op->setResults(copier.copy(results, tracing.effects));
  op->room = roomFor(*op, turns.count, isFixed);
  return {std::move(op), inputs};
}

}  // namespace

LoopOp& traceLoop(Graph& graph, const Turns& given, const Values& initial, const LoopBody& body,
                  std::int64_t room) {
  const Turns turns = completed(graph, given);
  Tracing tracing(graph, turns.count->isConstant() && turns.most > 0);
  std::unique_ptr<LoopOp> op;
  Values inputs;
  try {
    std::tie(op, inputs) = outlined(tracing, turns, initial, body);
  } catch (...) {
    tracing.erase();
    throw;
  }
  tracing.erase();
  if (room > 0) op->room = room;
  LoopOp& added = *op;
  connect(std::move(op), inputs);
  return added;
}

}  // namespace abele
