#include <algorithm>

#include "graph/ir/node.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"
#include "popart/tensornames.hpp"

namespace abele {
namespace {

/// An input of the op that makes the value. None unless that op has this type.
Value operandOf(Value value, std::string_view type, std::size_t index = 0) {
  const Op* op = value ? value.producer(type) : nullptr;
  return op != nullptr ? Node(*op).input(index) : Value();
}

/// The only axis that a reduction works along, if it keeps that.
std::optional<std::int64_t> keptReducedAxis(Value reduced) {
  const Node node(*reduced->getProducer());
  const Axes axes = node.ints("axes", Axes());
  if (axes.size() != 1 || !node.flag("keepdims", true)) return std::nullopt;
  return normaliseAxis(axes.front(), node.input().rank());
}

/// Looks for d - log(sum(exp(d))), where d is x - max(x).
void recogniseEndingIn(Value result) {
  const Value shifted = operandOf(result, "Sub", 0);
  const Value logarithm = operandOf(result, "Sub", 1);
  const Value total = operandOf(logarithm, "Log");
  const Value powers = operandOf(total, "ReduceSum");
  const Value x = operandOf(shifted, "Sub", 0);
  const Value largest = operandOf(shifted, "Sub", 1);
  if (!x || operandOf(powers, "Exp") != shifted || operandOf(largest, "ReduceMax") != x) return;
  const std::optional<std::int64_t> axis = keptReducedAxis(total);
  const auto hasGradientAsked = [](Value each) {
    return each.graph().getIr().isAnchored(popart::getGradId(each->id));
  };
  if (!axis || axis != keptReducedAxis(largest) ||
      std::ranges::any_of(Values{largest, shifted, powers, total, logarithm}, hasGradientAsked))
    return;
  const SettingsScope scope(result.settings());
  replace(result, logSoftmax(x, *axis));
}

}  // namespace

void recogniseLogSoftmax(Graph& graph) {
  Values differences;
  for (const auto& [id, op] : graph.getOps()) {
    if (op->opid.type == "Sub") differences.push_back(Node(*op).output());
  }
  std::ranges::for_each(differences, recogniseEndingIn);
}

}  // namespace abele
