#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "graph/ir/evaluate.hpp"
#include "graph/ir/operator.hpp"
#include "graph/ir/schedule.hpp"
#include "graph/transforms/forward_pass.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"

namespace abele {
namespace {

using OpSet = std::unordered_set<const Op*>;

bool isFoldable(const Op* op) {
  return op->pruneable && op->output->hasIndex(0) && op->outTensor(0)->isConstant();
}

/// Each comes after those that it reads.
std::vector<Op*> foldableOps(const Graph& graph) {
  Values results;
  for (const auto& [id, op] : std::views::reverse(graph.getOps())) {
    if (isFoldable(op.get())) results.emplace_back(op->outTensor(0));
  }
  return ancestors(results, [](Value value) { return !isFoldable(value->getProducer()); });
}

bool isLarge(Value value) { return value.size() >= 1 << 14 && value.type() != DataType::BOOL; }

/// The ops that turn a large constant, such as a frozen weight, into another: a cast, say, or a
/// dequantization. Only a session that runs a fixed model spends memory on keeping their results.
OpSet conversionsOfWeights(const popart::Ir& ir, const std::vector<Op*>& order) {
  OpSet conversions;
  if (!ir.isTraining() && ir.getSessionOptions().constantWeights) return conversions;
  const auto isWeight = [&](Value input) {
    return input->hasProducer() ? conversions.contains(input->getProducer()) : isLarge(input);
  };
  for (const Op* op : order) {
    if (!op->definition->isProduct && isLarge(op->outTensor(0)) &&
        std::ranges::any_of(op->input->tensors(), isWeight)) {
      conversions.insert(op);
    }
  }
  return conversions;
}

}  // namespace

void foldConstants(Graph& graph) { foldConstantsBy(graph, evaluate); }

void foldConstantsBy(Graph& graph,
                     const std::function<std::vector<Array>(const Values&)>& evaluator) {
  const popart::Ir& ir = graph.getIr();
  const std::vector<Op*> order = foldableOps(graph);
  const OpSet conversions = conversionsOfWeights(ir, order);
  // The foldable ops that must stay, and the constants that ops which stay will need.
  OpSet staying;
  Values needed;
  for (Op* op : std::views::reverse(order)) {
    for (popart::Tensor* output : op->output->tensors()) {
      const auto stays = [&](const Op* user) {
        return !isFoldable(user) || staying.contains(user);
      };
      if (!ir.isAnchored(output->id) && output->id != ir.getFinalLossId() &&
          std::ranges::none_of(output->getConsumers(), stays)) {
        continue;
      }
      if (op->definition->isView || conversions.contains(op)) {
        staying.insert(op);
      } else {
        needed.emplace_back(output);
      }
    }
  }

  const std::vector<Array> results = evaluator(needed);
  for (std::size_t i = 0; i < needed.size(); ++i) replace(needed[i], constant(graph, results[i]));
  for (Op* op : std::views::reverse(order)) {
    if (!staying.contains(op)) graph.eraseOp(op);
  }
}

void convertWeightsAtUses(Graph& graph) {
  const auto isAtHand = [](Value value) { return !isFoldable(value->getProducer()); };
  const auto isView = [](const Op* op) { return op->definition->isView; };
  if (std::ranges::all_of(foldableOps(graph), isView)) return;
  bool changed = false;
  for (Op* user : schedule(graph)) {
    if (isFoldable(user)) continue;
    const std::vector<popart::Tensor*> inputs = user->input->tensors();
    const std::vector<Op*> makers = ancestors({inputs.begin(), inputs.end()}, isAtHand);
    if (std::ranges::all_of(makers, isView)) continue;

    std::unordered_map<const Op*, const Op*> copies;
    const auto readCopies = [&](Op& reader) {
      for (const Value input : reader.input->tensors()) {
        if (!input->hasProducer() || !copies.contains(input->getProducer())) continue;
        redirect(reader, input, counterpart(input, *copies.at(input->getProducer())));
      }
    };
    for (const Op* maker : makers) {
      Op* copy = duplicate(*maker, user->settings);
      readCopies(*copy);
      copies.emplace(maker, copy);
    }
    readCopies(*user);
    changed = true;
  }
  if (changed) prune(graph);
}

}  // namespace abele
