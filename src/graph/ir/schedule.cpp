#include "graph/ir/schedule.hpp"

#include <queue>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "graph/ir/loop_op.hpp"

namespace abele {
namespace {

/// The ops that read the tensor, directly or through views, as it is before `modifier` runs.
std::unordered_set<Op*> readersOf(const popart::Tensor* tensor, const Op* modifier) {
  std::unordered_set<Op*> readers;
  std::vector<const popart::Tensor*> aliases{tensor};
  while (!aliases.empty()) {
    const popart::Tensor* alias = aliases.back();
    aliases.pop_back();
    for (Op* consumer : alias->getConsumers()) {
      if (consumer == modifier) continue;
      if (!readers.insert(consumer).second || !consumer->definition->isView) continue;
      aliases.insert(aliases.end(), consumer->output->slots.begin(), consumer->output->slots.end());
    }
  }
  return readers;
}

void forEachPredecessor(const Op* op, const auto& visit) {
  for (popart::InIndex i = 0; i < std::ssize(op->input->slots); ++i) {
    const popart::Tensor* input = op->input->slots[i];
    if (input != nullptr && input->hasProducer()) visit(input->getProducer());
    if (!op->modifiesIndex(i)) continue;
    for (const Op* reader : readersOf(input, op)) {
      if (reader->settings.executionContext == op->settings.executionContext) visit(reader);
    }
  }
}

auto urgency(const Op* op) {
  return std::tuple(op->settings.executionContext, op->settings.position, op->id);
}

std::string describe(const std::vector<popart::Tensor*>& tensors) {
  std::vector<std::string> texts;
  texts.reserve(tensors.size());
  for (const popart::Tensor* tensor : tensors) {
    texts.push_back(fmt::format("{}{}", tensor->id, tensor->info.shape()));
  }
  return fmt::format("{}", fmt::join(texts, ", "));
}

}  // namespace

std::vector<Op*> schedule(const Graph& graph, const popart::OpsBeforeKey& constraints) {
  if (graph.getOps().empty()) return {};
  const auto later = [](const Op* a, const Op* b) { return urgency(a) > urgency(b); };
  std::priority_queue<Op*, std::vector<Op*>, decltype(later)> ready;
  // These are indexed by the ops' ids, since each transform schedules the whole graph.
  std::vector<std::size_t> waitingFor(graph.getOps().rbegin()->first + 1);
  std::vector<std::vector<Op*>> successors(waitingFor.size());
  for (const auto& [id, op] : graph.getOps()) {
    const auto waitFor = [&, waiting = op.get()](const Op* predecessor) {
      successors.at(predecessor->id).push_back(waiting);
      ++waitingFor[waiting->id];
    };
    forEachPredecessor(op.get(), waitFor);
    for (const popart::OpsBeforeKey* given : {&graph.constraints, &constraints}) {
      if (const auto extra = given->find(op.get()); extra != given->end())
        std::ranges::for_each(extra->second, waitFor);
    }
    if (waitingFor[id] == 0) ready.push(op.get());
  }

  std::vector<Op*> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (Op* successor : successors[order.back()->id]) {
      if (--waitingFor[successor->id] == 0) ready.push(successor);
    }
  }
  for (const auto& [id, op] : graph.getOps()) {
    if (waitingFor[id] == 0) continue;
    fail(
        "{} cannot be scheduled: it waits for ops that wait for each other, as two that modify one "
        "weight do",
        op->str());
  }
  return order;
}

std::vector<Op*> ancestors(const Values& values, const std::function<bool(Value)>& isKnown) {
  std::vector<Op*> order;
  std::unordered_set<Op*> entered;
  // An op is met twice: on the way in, and again once its inputs are done.
  std::vector<std::pair<Op*, bool>> stack;
  const auto visit = [&](Value value) {
    if (value->hasProducer() && !(isKnown && isKnown(value))) {
      stack.emplace_back(value->getProducer(), false);
    }
  };
  for (const Value value : values) visit(value);
  while (!stack.empty()) {
    const auto [op, inputsDone] = stack.back();
    stack.pop_back();
    if (inputsDone) {
      order.push_back(op);
    } else if (entered.insert(op).second) {
      stack.emplace_back(op, true);
      for (popart::Tensor* input : op->input->tensors()) visit(input);
    }
  }
  return order;
}

std::string toString(const Graph& graph, int depth) {
  std::string text;
  for (const Op* op : schedule(graph)) {
    text.append(2 * depth, ' ');
    text += fmt::format("  {} ({}) -> ({})  # {}\n", op->opid.type, describe(op->input->tensors()),
                        describe(op->output->tensors()), op->str());
    if (const LoopOp* loop = asLoop(*op)) text += toString(loop->body(), depth + 1);
  }
  return text;
}

}  // namespace abele
