#include "graph/ir/schedule.hpp"

#include <queue>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "graph/ir/loop_op.hpp"

namespace abele {
namespace {

/// Visits the ops that read the tensor, directly or through views, as it is before `modifier` runs.
void forEachReader(const popart::Tensor* tensor, const Op* modifier, const auto& visit) {
  std::unordered_set<const Op*> views;
  std::vector<const popart::Tensor*> aliases{tensor};
  while (!aliases.empty()) {
    const popart::Tensor* alias = aliases.back();
    aliases.pop_back();
    for (const Op* consumer : alias->getConsumers()) {
      if (consumer == modifier) continue;
      visit(consumer);
      if (!consumer->definition->isView || !views.insert(consumer).second) continue;
      aliases.insert(aliases.end(), consumer->output->slots.begin(), consumer->output->slots.end());
    }
  }
}

void forEachPredecessor(const Op* op, const auto& visit) {
  for (popart::InIndex i = 0; i < std::ssize(op->input->slots); ++i) {
    const popart::Tensor* input = op->input->slots[i];
    if (input != nullptr && input->hasProducer()) visit(input->getProducer());
    if (!op->modifiesIndex(i)) continue;
    forEachReader(input, op, [&](const Op* reader) {
      if (reader->settings.executionContext == op->settings.executionContext) visit(reader);
    });
  }
}

/// Which ops wait for which. It reads each op once and then works on flat lists, by the ops' ids,
/// since the ops of a large graph lie far beyond the cache.
class Scheduler {
 public:
  Scheduler(const Graph& graph, const popart::OpsBeforeKey& constraints)
      : entries_(graph.getOps().rbegin()->first + 1) {
    for (const auto& [id, op] : graph.getOps()) {
      Entry& entry = entries_[id];
      entry.op = op.get();
      entry.urgency = {op->settings.executionContext, op->settings.position, id};
      const auto waitFor = [&, waiting = id](const Op* predecessor) {
        std::int64_t& last = entries_.at(predecessor->id).lastEdge;
        edges_.push_back({waiting, last});
        last = std::ssize(edges_) - 1;
        ++entry.waitingFor;
      };
      forEachPredecessor(op.get(), waitFor);
      for (const popart::OpsBeforeKey* given : {&graph.constraints, &constraints}) {
        if (const auto extra = given->find(op.get()); extra != given->end())
          std::ranges::for_each(extra->second, waitFor);
      }
      if (entry.waitingFor == 0) ready_.push(entry.urgency);
    }
  }

  std::vector<Op*> run() {
    std::vector<Op*> order;
    while (!ready_.empty()) {
      const Entry& next = entries_[std::get<2>(ready_.top())];
      ready_.pop();
      order.push_back(next.op);
      for (std::int64_t edge = next.lastEdge; edge >= 0; edge = edges_[edge].previous) {
        Entry& successor = entries_[edges_[edge].successor];
        if (--successor.waitingFor == 0) ready_.push(successor.urgency);
      }
    }
    for (const Entry& entry : entries_) {
      if (entry.waitingFor == 0) continue;
      fail(
          "{} cannot be scheduled: it waits for ops that wait for each other, as two that modify "
          "one weight do",
          entry.op->str());
    }
    return order;
  }

 private:
  using Urgency = std::tuple<popart::ExecutionContext, std::int64_t, popart::OpId>;

  struct Entry {
    Op* op = nullptr;
    Urgency urgency;
    std::int64_t waitingFor = 0;
    /// The head of the list of the ops that wait for this one.
    std::int64_t lastEdge = -1;
  };

  struct Edge {
    popart::OpId successor;
    std::int64_t previous;
  };

  std::vector<Entry> entries_;
  std::vector<Edge> edges_;
  std::priority_queue<Urgency, std::vector<Urgency>, std::greater<>> ready_;
};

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
  return Scheduler(graph, constraints).run();
}

std::vector<Op*> ancestors(const Values& values, const std::function<bool(Value)>& isKnown) {
  std::vector<Op*> order;
  std::unordered_set<Op*> entered;
  // An op is met twice: on the way in, and again once its inputs are done.
  std::vector<std::pair<Op*, bool>> stack;
  const auto visit = [&](Value value) {
    if (value && value->hasProducer() && !(isKnown && isKnown(value))) {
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
      for (popart::Tensor* input : op->input->slots) visit(input);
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
