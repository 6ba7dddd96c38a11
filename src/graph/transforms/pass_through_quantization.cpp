// A quantised tensor is of integers, and has no gradient. So where one becomes a float again, it is
// joined to the real values that it was rounded from, by a term that is always zero.

#include <algorithm>
#include <ranges>

#include "graph/ir/operator.hpp"
#include "graph/ir/schedule.hpp"
#include "graph/transforms/transforms.hpp"

namespace abele {
namespace {

/// The same view of the real values as `codes` is of their integers.
Value viewedAs(Value codes, Value real) {
  const Op& view = *codes->getProducer();
  const std::vector<popart::Tensor*>& outputs = view.output->slots;
  const Values views =
      emit(real.graph(), *view.definition, real, view.attributes, std::ssize(outputs));
  return views[std::ranges::find(outputs, codes.get()) - outputs.begin()];
}

/// None if they are not known.
Value realValuesOf(Value codes) {
  Values views;
  while (codes->hasProducer() && isInteger(codes.type())) {
    const Op& op = *codes->getProducer();
    if (op.opid.type == "Quantized") {
      Value real = Node(op).input(1);
      for (const Value view : std::views::reverse(views)) real = viewedAs(view, real);
      return real;
    }
    if (op.definition->isView) {
      views.push_back(codes);
    } else if (op.opid.type != "Cast") {
      break;
    }
    codes = Node(op).input();
  }
  return {};
}

}  // namespace

void passThroughQuantization(Graph& graph) {
  for (const Op* op : schedule(graph)) {
    if (op->opid.type != "Cast") continue;
    const Node n(*op);
    const DataType type = n.output().type();
    const SettingsScope scope(op->settings);
    const Value real = isFloat(type) ? realValuesOf(n.input()) : Value();
    if (!real) continue;
    const Value isSaturated = less(0.5, abs(real - cast(n.input(), real.type())));
    const Value passed = where(isSaturated, 0, real);
    replace(n.output(), cast(n.input(), type) + cast(passed - detach(passed), type));
  }
}

}  // namespace abele
