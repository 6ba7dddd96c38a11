#include "graph/ir/loop.hpp"

#include <algorithm>

#include "graph/ir/copier.hpp"
#include "graph/ir/evaluate.hpp"
#include "graph/ir/loop_op.hpp"

namespace abele {
namespace {

/// What a new loop takes over from an old one.
struct Excerpt {
  Turns turns;
  /// By the number of an output. For 0, it is the condition. The choice must hold what it needs.
  std::function<bool(std::size_t)> has = [](std::size_t) { return true; };
  bool hasEffects = true;
  std::int64_t room = 0;
  /// A value of the body, to take the place of its condition.
  Value condition = {};
};

/// The new loop's outputs, at the places of the old one's.
Values traceAgain(const LoopOp& op, const Excerpt& excerpt) {
  std::vector<std::size_t> chosen{0};
  Values initial;
  Values results = excerpt.has(0) && !excerpt.condition ? op.result(0) : excerpt.condition;
  for (std::size_t i = 1; i < op.output->slots.size(); ++i) {
    if (!excerpt.has(i)) continue;
    chosen.push_back(i);
    results.push_back(op.result(i));
    if (op.isCarried(i)) initial.push_back(op.inTensor(i));
  }
  const auto body = [&](Value number, const Values& carried) {
    Copier copier(op.getGraph());
    for (std::size_t i = 0; i < op.input->slots.size(); ++i)
      copier.bind(op.parameter(i), i == 0 ? number : op.inTensor(i));
    for (std::size_t i = 0; i < carried.size(); ++i)
      copier.bind(op.parameter(chosen[1 + i]), carried[i]);
    const Values copies =
        copier.copy(results, excerpt.hasEffects ? op.effects() : std::vector<Op*>());
    const auto collected = copies.begin() + 1 + std::ssize(carried);
    return Turn{{copies.begin() + 1, collected}, {collected, copies.end()}, copies[0]};
  };
  const LoopOp& again = traceLoop(op.getGraph(), excerpt.turns, initial, body, excerpt.room);
  Values outputs(op.output->slots.size());
  for (std::size_t i = 0; i < chosen.size(); ++i) outputs[chosen[i]] = again.outTensor(i);
  return outputs;
}

/// The tensors of the body that depend on more than constants and the turn's number.
TensorSet dependentsOfData(const LoopOp& op) {
  TensorSet tensors;
  for (std::size_t i = 1; i < op.input->slots.size(); ++i) {
    if (!op.inTensor(i)->isConstant()) tensors.insert(op.parameter(i).get());
  }
  for (const Op* effect : op.effects())
    tensors.insert(effect->output->slots.begin(), effect->output->slots.end());
  op.addDependents(tensors);
  return tensors;
}

bool isKnownResult(const LoopOp& op, std::size_t index, const TensorSet& unknown) {
  return !unknown.contains(op.result(index).get()) &&
         !(op.isCarried(index) && unknown.contains(op.parameter(index).get()));
}

/// The turns that a condition on constants allows, or one more than `mostCollectedTurns`.
std::int64_t turnsWhile(const LoopOp& op, Value condition, const TensorSet& unknown) {
  const Excerpt steering{
      .turns = {std::min(op.most, mostCollectedTurns + 1)},
      .has = [&](std::size_t i) { return op.isCarried(i) && isKnownResult(op, i, unknown); },
      .hasEffects = false,
      .condition = condition,
  };
  return evaluate(traceAgain(op, steering)[0])[0].toVector<std::int64_t>()[0];
}

/// The op, or one in its place that has the trip count which a part of its condition implies.
LoopOp& withImpliedLimit(LoopOp& op) {
  if (op.most <= mostCollectedTurns || !op.inTensor(0)->isConstant()) return op;
  const TensorSet unknown = dependentsOfData(op);
  const Value part = knownPartOf(
      op.result(0), [&](Value x) { return !x->isConstant() && !unknown.contains(x.get()); });
  if (!part || !unknown.contains(op.result(0).get())) return op;
  const std::int64_t most = turnsWhile(op, part, unknown);
  if (most > mostCollectedTurns) return op;
  const Value count = traceAgain(op, {{most}})[0];
  op.getGraph().eraseOp(&op);
  return *asLoop(*count->getProducer());
}

/// The op's outputs, or others in their place if more can be known of them than it shows: a count
/// that constants decide, and results that need only constants. Shapes may depend on either.
Values settled(LoopOp& op) {
  Values outputs(op.output->slots.begin(), op.output->slots.end());
  const TensorSet unknown = dependentsOfData(op);
  const auto isKnown = [&](std::size_t i) { return isKnownResult(op, i, unknown); };
  if (!op.inTensor(0)->isConstant() || !isKnown(0)) return outputs;

  Turns turns = op.turns();
  if (op.result(0)) {
    turns = {turnsWhile(op, op.result(0), unknown)};
    require(turns.most <= mostCollectedTurns,
            "its condition depends on constants alone, and still holds after {} turns, the limit",
            mostCollectedTurns);
  }
  const auto isKnownOutput = [&](std::size_t i) { return i > 0 && isKnown(i); };
  const bool splits = !outputs[0]->isConstant() &&
                      std::ranges::any_of(axisRange(0, std::ssize(outputs)), isKnownOutput);
  Values results =
      op.result(0) ? traceAgain(op, {turns, [](std::size_t i) { return i > 0; }}) : outputs;
  const Values known = splits ? traceAgain(op, {turns, isKnownOutput, false}) : Values();
  for (std::size_t i = 1; i < known.size(); ++i) results[i] = known[i] ? known[i] : results[i];
  results[0] = scalar(op.getGraph(), DataType::INT64, static_cast<double>(turns.most));
  if (op.result(0)) op.getGraph().eraseOp(&op);
  return results;
}

}  // namespace

Looped loop(Graph& graph, const Turns& turns, const Values& initial, const LoopBody& body) {
  LoopOp& op = withImpliedLimit(traceLoop(graph, turns, initial, body));
  const Values inputs = Node(op).inputs();
  const std::size_t firstCollected = 1 + op.carriedCount;
  const Values outputs = settled(op);
  for (std::size_t i = 1 + initial.size(); i < firstCollected; ++i) assign(inputs[i], outputs[i]);
  return {outputs[0],
          {outputs.begin() + 1, outputs.begin() + 1 + std::ssize(initial)},
          {outputs.begin() + firstCollected, outputs.end()}};
}

void hoistInvariants(LoopOp& op) {
  const SettingsScope scope(op.settings);
  const Values outputs = traceAgain(op, {.turns = op.turns(), .room = op.room});
  for (std::size_t i = 0; i < outputs.size(); ++i) replace(op.outTensor(i), outputs[i]);
  op.getGraph().eraseOp(&op);
}

Value knownPartOf(Value condition, const std::function<bool(Value)>& isKnown) {
  TensorSet seen;
  for (Values pending = condition; !pending.empty();) {
    const Value part = pending.back();
    pending.pop_back();
    if (!part || part.type() != DataType::BOOL || !seen.insert(part.get()).second) continue;
    if (isKnown(part)) return part;
    if (part.producer("And") != nullptr ||
        (part->hasProducer() && part->getProducer()->definition->keepsElements))
      std::ranges::copy(part->getProducer()->input->slots, std::back_inserter(pending));
  }
  return {};
}

Value entryOf(Value sequence, Value number, std::int64_t axis) {
  axis = normaliseAxis(axis, sequence.rank());
  const Shape shape = pick(sequence.shape(), otherAxes({axis}, sequence.rank()));
  if (sequence.shape()[axis] == 0) return filled(sequence.graph(), {sequence.type(), shape}, 0);
  return sequence.shape()[axis] == 1 ? reshape(sequence, shape) : gather(sequence, number, axis);
}

}  // namespace abele
