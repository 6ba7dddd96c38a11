// A quantised tensor is of integers, and has no gradient. So where one becomes a float again, it is
// joined to the real values that it was rounded from, by a term that is always zero.

#include <algorithm>
#include <span>
#include <unordered_map>

#include "graph/ir/loop_op.hpp"
#include "graph/ir/schedule.hpp"
#include "graph/transforms/transforms.hpp"

namespace abele {
namespace {

/// What each quantised tensor was rounded from.
using RealValues = std::unordered_map<const popart::Tensor*, Value>;

/// How many of the op's first inputs it only moves the elements of.
std::size_t inputsMovedBy(const Node& n) {
  const Op& op = n.op();
  if (op.opid.type == "Concat") return op.input->slots.size() - (op.definition->isCounted ? 1 : 0);
  const bool moves = (op.definition->isView && op.definition->isPure()) || op.opid.type == "Take";
  return moves && n.input() && n.input().type() == n.output().type() ? 1 : 0;
}

/// Moves the real values as the op moves their integers.
void moveAlong(const Node& n, RealValues& reals) {
  Values inputs = n.inputs();
  const auto moved = std::span(inputs).first(inputsMovedBy(n));
  const auto isKnown = [&](Value codes) { return reals.contains(codes.get()); };
  const auto first = std::ranges::find_if(moved, isKnown);
  if (first == moved.end()) return;
  const DataType type = reals.at(first->get()).type();
  for (Value& each : moved) each = cast(isKnown(each) ? reals.at(each.get()) : each, type);
  const Values outputs =
      emit(n.graph(), *n.op().definition, inputs, n.attributes(), n.outputCount());
  for (std::int64_t i = 0; i < n.outputCount(); ++i) reals[n.output(i).get()] = outputs[i];
}

void join(const Node& conversion, Value real) {
  const Value codes = conversion.input();
  const DataType type = conversion.output().type();
  const Value isSaturated = less(0.5, abs(real - cast(codes, real.type())));
  const Value passed = where(isSaturated, 0, real);
  replace(conversion.output(), cast(codes, type) + cast(passed - detach(passed), type));
}

void passThrough(Graph& graph, RealValues& reals);

void passThroughBody(LoopOp& op, RealValues& reals) {
  const Values inputs = Node(op).inputs();
  for (std::size_t i = 1 + op.carriedCount; i < inputs.size(); ++i) {
    if (reals.contains(inputs[i].get()))
      reals[op.parameter(i).get()] = op.capture(reals.at(inputs[i].get()));
  }
  passThrough(op.body(), reals);
  for (std::size_t i = 1; i < op.results().size(); ++i) {
    require(
        !reals.contains(op.result(i).get()) && !(op.isCarried(i) && reals.contains(op.inTensor(i))),
        "{} hands on a quantised tensor, and no gradient could follow it. Dequantise it first",
        op.str());
  }
}

void passThrough(Graph& graph, RealValues& reals) {
  for (const Op* op : schedule(graph)) {
    const Node n(*op);
    const SettingsScope scope(op->settings);
    if (LoopOp* loop = asLoop(*op)) {
      passThroughBody(*loop, reals);
    } else if (op->opid.type == "Quantized") {
      reals[n.output().get()] = n.input(1);
    } else if (op->opid.type != "Cast") {
      moveAlong(n, reals);
    } else if (reals.contains(n.input().get())) {
      const Value real = reals.at(n.input().get());
      if (isInteger(n.output().type())) reals[n.output().get()] = real;
      if (isFloat(n.output().type())) join(n, real);
    }
  }
}

}  // namespace

void passThroughQuantization(Graph& graph) {
  RealValues reals;
  passThrough(graph, reals);
}

}  // namespace abele
