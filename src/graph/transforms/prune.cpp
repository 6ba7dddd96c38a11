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

/// The anchors, the loss, and what a subgraph returns.
std::unordered_set<const Tensor*> wantedIn(const Graph& graph) {
  std::unordered_set<const Tensor*> wanted(graph.outputs.begin(), graph.outputs.end());
  for (const TensorId& id : graph.getIr().getDataFlow().anchors())
    wanted.insert(graph.getTensors().find(id));
  wanted.insert(graph.getTensors().find(graph.getIr().getFinalLossId()));
  wanted.erase(nullptr);
  return wanted;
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
  explicit NeededOps(const Graph& graph)
      : order(schedule(graph)),
        wanted(wantedIn(graph)),
        turns_(order.empty() ? 0 : graph.getOps().rbegin()->first + 1),
        needed_(turns_.size()) {
    std::vector<const Op*> pending;
    for (std::size_t turn = 0; turn < order.size(); ++turn) {
      turns_[order[turn]->id] = turn;
      if (isIndispensable(*order[turn])) pending.push_back(order[turn]);
    }
    for (const Tensor* tensor : wanted) {
      if (tensor->hasProducer()) pending.push_back(tensor->getProducer());
    }
    for (const Op* op : order) {
      for (popart::InIndex i = 0; i < std::ssize(op->input->slots); ++i) {
        if (!op->modifiesIndex(i)) continue;
        Tensor* modified = op->inTensor(i);
        if (isReadAfter(*op, modified)) pending.push_back(op);
        if (modified->hasProducer()) modifiers_.emplace(modified->getProducer(), op);
      }
    }
    keep(std::move(pending));
  }

  bool contains(const Op* op) const { return needed_[op->id]; }
  bool empty() const { return std::ranges::count(needed_, true) == 0; }

  const std::vector<Op*> order;
  const std::unordered_set<const Tensor*> wanted;

 private:
  bool isReadAfter(const Op& op, Tensor* modified) const {
    const auto isLater = [&](const Op* reader) { return turns_[reader->id] > turns_[op.id]; };
    const auto isRead = [&](const Tensor* alias) {
      return alias->tensorType() == TensorType::Variable || wanted.contains(alias) ||
             isModifiedForACaller(alias) || std::ranges::any_of(alias->getConsumers(), isLater);
    };
    return isRead(modified) || std::ranges::any_of(aliasesOf(modified), isRead);
  }

  /// With an op go the producers of its inputs, and whatever modifies its outputs.
  void keep(std::vector<const Op*> pending) {
    while (!pending.empty()) {
      const Op* op = pending.back();
      pending.pop_back();
      if (needed_[op->id]) continue;
      needed_[op->id] = true;
      for (const Tensor* input : op->input->slots) {
        if (input != nullptr && input->hasProducer()) pending.push_back(input->getProducer());
      }
      for (auto [each, end] = modifiers_.equal_range(op); each != end; ++each)
        pending.push_back(each->second);
    }
  }

  /// These two are indexed by the ops' ids.
  std::vector<std::size_t> turns_;
  std::vector<bool> needed_;
  std::unordered_multimap<const Op*, const Op*> modifiers_;
};

}  // namespace

void prune(Graph& graph) {
  const NeededOps needed(graph);
  for (Op* op : std::views::reverse(needed.order)) {
    if (!needed.contains(op)) graph.eraseOp(op);
  }
  for (Tensor* tensor : graph.getTensors().getOfType(TensorType::Const)) {
    if (Graph::isAnonymous(tensor) && tensor->getConsumers().empty() &&
        !needed.wanted.contains(tensor)) {
      graph.eraseTensor(tensor);
    }
  }
}

}  // namespace abele

bool popart::Prune::apply(Graph& graph) const {
  const std::size_t before = graph.getOps().size();
  abele::require(before == 0 || !abele::NeededOps(graph).empty(),
                 "pruning would remove every op: anchor a tensor that the model computes");
  abele::prune(graph);
  return graph.getOps().size() != before;
}
