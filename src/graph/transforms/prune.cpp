#include "popart/transforms/prune.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "graph/ir/operator.hpp"
#include "graph/ir/schedule.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"

namespace abele {
namespace {

using popart::Tensor;

bool isWanted(const Tensor* tensor) {
  const Graph& graph = tensor->getGraph();
  return graph.getIr().isAnchored(tensor->id) || tensor->id == graph.getIr().getFinalLossId() ||
         std::ranges::count(graph.outputs, tensor) > 0;
}

/// Whether the op must run whatever the rest of its graph, and whatever calls that, may need.
bool isIndispensable(const Op& op) {
  if (!op.pruneable || op.hasSideEffect()) return true;
  for (const Graph* callee : op.getCalledGraphs()) {
    for (const TensorId& id : callee->getTensors().getAllTensorIds()) {
      if (op.getIr().isAnchored(id)) return true;
    }
    for (const auto& [id, inner] : callee->getOps()) {
      if (isIndispensable(*inner)) return true;
    }
  }
  return false;
}

std::vector<Tensor*> modifiedBy(const Op& op) {
  std::vector<Tensor*> modified;
  for (popart::InIndex i = 0; i < std::ssize(op.input->slots); ++i) {
    if (op.modifiesIndex(i)) modified.push_back(op.inTensor(i));
  }
  return modified;
}

/// The tensor, what it is a view of, and all the views of those.
std::vector<Tensor*> aliasesOf(Tensor* tensor) {
  std::vector<Tensor*> aliases{tensor};
  std::unordered_set<Tensor*> seen{tensor};
  const auto add = [&](const Op* op, const popart::TensorIndexMap& side) {
    if (!op->definition->isView) return;
    for (Tensor* alias : side.tensors()) {
      if (seen.insert(alias).second) aliases.push_back(alias);
    }
  };
  for (std::size_t done = 0; done < aliases.size();) {
    const Tensor* alias = aliases[done++];
    if (alias->hasProducer()) add(alias->getProducer(), *alias->getProducer()->input);
    for (const Op* consumer : alias->getConsumers()) add(consumer, *consumer->output);
  }
  return aliases;
}

bool isModifiedForACaller(const Tensor* tensor) {
  const Graph& callee = tensor->getGraph();
  const auto input = std::ranges::find(callee.inputs, tensor);
  if (input == callee.inputs.end()) return false;
  for (const Graph* graph : callee.getIr().getAllGraphs()) {
    for (const auto& [id, op] : graph->getOps()) {
      const bool calls = std::ranges::count(op->getCalledGraphs(), &callee) > 0;
      if (calls && op->modifiesIndex(input - callee.inputs.begin())) return true;
    }
  }
  return false;
}

class NeededOps {
 public:
  explicit NeededOps(const std::vector<Op*>& order) {
    for (const Op* op : order) turns_.emplace(op, turns_.size());
    for (const Op* op : order) {
      if (isIndispensable(*op) || std::ranges::any_of(op->output->tensors(), isWanted) ||
          writesWhatIsRead(*op)) {
        keep(op);
      }
    }
  }

  bool contains(const Op* op) const { return needed_.contains(op); }
  bool empty() const { return needed_.empty(); }

 private:
  bool writesWhatIsRead(const Op& op) const {
    const auto isLater = [&](const Op* reader) { return turns_.at(reader) > turns_.at(&op); };
    const auto isRead = [&](const Tensor* alias) {
      return alias->tensorType() == TensorType::Variable || isWanted(alias) ||
             isModifiedForACaller(alias) || std::ranges::any_of(alias->getConsumers(), isLater);
    };
    return std::ranges::any_of(modifiedBy(op), [&](Tensor* tensor) {
      return std::ranges::any_of(aliasesOf(tensor), isRead);
    });
  }

  /// With the op go the producers of its inputs, and whatever modifies its outputs.
  void keep(const Op* root) {
    std::vector<const Op*> pending{root};
    while (!pending.empty()) {
      const Op* op = pending.back();
      pending.pop_back();
      if (!needed_.insert(op).second) continue;
      for (const Tensor* input : op->input->tensors()) {
        if (input->hasProducer()) pending.push_back(input->getProducer());
      }
      for (const Tensor* output : op->output->tensors()) {
        for (const Op* consumer : output->getConsumers()) {
          if (std::ranges::count(modifiedBy(*consumer), output) > 0) pending.push_back(consumer);
        }
      }
    }
  }

  std::unordered_map<const Op*, std::size_t> turns_;
  std::unordered_set<const Op*> needed_;
};

}  // namespace

void prune(Graph& graph) {
  const std::vector<Op*> order = schedule(graph);
  const NeededOps needed(order);
  for (Op* op : std::views::reverse(order)) {
    if (!needed.contains(op)) graph.eraseOp(op);
  }
  for (Tensor* tensor : graph.getTensors().getOfType(TensorType::Const)) {
    if (Graph::isAnonymous(tensor) && tensor->getConsumers().empty() && !isWanted(tensor)) {
      graph.eraseTensor(tensor);
    }
  }
}

}  // namespace abele

bool popart::Prune::apply(Graph& graph) const {
  const std::size_t before = graph.getOps().size();
  abele::require(before == 0 || !abele::NeededOps(abele::schedule(graph)).empty(),
                 "pruning would remove every op: anchor a tensor that the model computes");
  abele::prune(graph);
  return graph.getOps().size() != before;
}
