#include <algorithm>

#include "graph/ir/op_lowering.hpp"
#include "graph/ir/operator.hpp"
#include "graph/transforms/transforms.hpp"

namespace abele {

void markSharedViews(Graph& graph) {
  const auto isShared = [](Value output) { return output->getConsumers().size() > 1; };
  for (const auto& [id, op] : graph.getOps()) {
    if (op->definition->isView && std::ranges::any_of(op->output->slots, isShared)) {
      op->attributes[sharedViewAttribute] = 1;
    }
  }
}

}  // namespace abele
