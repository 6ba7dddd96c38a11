#include <ranges>
#include <unordered_set>

#include "popart/ir.hpp"
#include "popart/ir/operator.hpp"
#include "popart/ir/schedule.hpp"
#include "popart/lowering/evaluate.hpp"
#include "popart/transforms/transforms.hpp"

namespace abele {
namespace {

bool isFoldable(const Op* op) {
  return op->pruneable && op->output->hasIndex(0) && op->outTensor(0)->isConstant();
}

}  // namespace

void foldConstants(Graph& graph) {
  const popart::Ir& ir = graph.getIr();
  const std::vector<Op*> order = schedule(graph);
  // The foldable ops that must stay, and the constants that ops which stay will need.
  std::unordered_set<const Op*> staying;
  Values needed;
  for (Op* op : std::views::reverse(order)) {
    if (!isFoldable(op)) continue;
    for (popart::Tensor* output : op->output->tensors()) {
      const auto stays = [&](const Op* user) {
        return !isFoldable(user) || staying.contains(user);
      };
      if (!ir.isAnchored(output->id) && output->id != ir.getFinalLossId() &&
          std::ranges::none_of(output->getConsumers(), stays)) {
        continue;
      }
      if (op->definition->isView) {
        staying.insert(op);
      } else {
        needed.emplace_back(output);
      }
    }
  }

  const std::vector<Array> results = evaluate(needed);
  for (std::size_t i = 0; i < needed.size(); ++i) replace(needed[i], constant(graph, results[i]));
  for (Op* op : std::views::reverse(order)) {
    if (isFoldable(op) && !staying.contains(op)) graph.eraseOp(op);
  }
}

}  // namespace abele
