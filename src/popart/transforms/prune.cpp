#include "popart/transforms/prune.hpp"

#include <ranges>
#include <unordered_set>

#include "popart/ir.hpp"
#include "popart/ir/operator.hpp"
#include "popart/ir/schedule.hpp"
#include "popart/transforms/transforms.hpp"

namespace abele {
namespace {

bool isWanted(const popart::Tensor* tensor) {
  const popart::Ir& ir = tensor->getGraph().getIr();
  return ir.isAnchored(tensor->id) || tensor->id == ir.getFinalLossId();
}

std::unordered_set<const Op*> neededOps(const Graph& graph) {
  std::unordered_set<const Op*> needed;
  Values roots;
  for (const auto& [id, op] : graph.getOps()) {
    if (op->pruneable && op->definition->isPure() &&
        std::ranges::none_of(op->output->tensors(), isWanted)) {
      continue;
    }
    needed.insert(op.get());
    for (popart::Tensor* input : op->input->tensors()) roots.emplace_back(input);
  }
  for (const Op* op : ancestors(roots)) needed.insert(op);
  return needed;
}

}  // namespace

void prune(Graph& graph) {
  const std::unordered_set<const Op*> needed = neededOps(graph);
  const std::vector<Op*> order = schedule(graph);
  for (Op* op : std::views::reverse(order)) {
    if (!needed.contains(op)) graph.eraseOp(op);
  }
  for (popart::Tensor* tensor : graph.getTensors().getOfType(TensorType::Const)) {
    if (Graph::isAnonymous(tensor) && tensor->getConsumers().empty()) graph.eraseTensor(tensor);
  }
}

}  // namespace abele

bool popart::Prune::apply(Graph& graph) const {
  const std::size_t before = graph.getOps().size();
  abele::require(before == 0 || !abele::neededOps(graph).empty(),
                 "pruning would remove every op: anchor a tensor that the model computes");
  abele::prune(graph);
  return graph.getOps().size() != before;
}
