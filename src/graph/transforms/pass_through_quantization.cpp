// A quantised tensor is of integers, and has no gradient. So where one becomes a float again, it is
// joined to the real values that it was rounded from, by a term that is always zero.

#include "graph/ir/node.hpp"
#include "graph/ir/schedule.hpp"
#include "graph/transforms/transforms.hpp"

namespace abele {
namespace {

Value realValuesOf(Value codes) {
  while (codes.producer("Identity") != nullptr ||
         (codes.producer("Cast") != nullptr && isInteger(codes.type()))) {
    codes = Node(*codes->getProducer()).input();
  }
  const Op* quantized = codes.producer("Quantized");
  return quantized != nullptr ? Node(*quantized).input(1) : Value();
}

}  // namespace

void passThroughQuantization(Graph& graph) {
  for (const Op* op : schedule(graph)) {
    if (op->opid.type != "Cast") continue;
    const Node n(*op);
    const DataType type = n.output().type();
    const Value real = isFloat(type) ? realValuesOf(n.input()) : Value();
    if (!real) continue;
    const SettingsScope scope(op->settings);
    const Value isSaturated = less(0.5, abs(real - cast(n.input(), real.type())));
    const Value passed = where(isSaturated, 0, real);
    replace(n.output(), cast(n.input(), type) + cast(passed - detach(passed), type));
  }
}

}  // namespace abele
