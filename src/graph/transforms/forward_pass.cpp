#include "graph/transforms/forward_pass.hpp"

#include <algorithm>
#include <memory>
#include <numeric>
#include <unordered_map>

#include "graph/ir/copier.hpp"
#include "graph/ir/operator.hpp"
#include "graph/ir/schedule.hpp"

namespace abele {

std::vector<Op*> forwardOps(const Graph& graph) {
  std::vector<Op*> ops = schedule(graph);
  std::erase_if(ops, [](const Op* op) {
    return !isForward(op) || (op->output->hasIndex(0) && op->outTensor(0)->isConstant());
  });
  // The schedule holds back an op that modifies a Variable, but that belongs with its node.
  std::ranges::stable_sort(ops, {}, [](const Op* op) { return op->settings.position; });
  return ops;
}

Value baseOf(Value value) {
  while (value->hasProducer()) {
    const Op* producer = value->getProducer();
    if (!producer->definition->isView || !producer->input->hasIndex(0)) break;
    value = producer->inTensor(0);
  }
  return value;
}

std::vector<Life> livesIn(const std::vector<Op*>& ops) {
  std::vector<Life> lives;
  std::unordered_map<const popart::Tensor*, std::size_t> entries;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    for (const Value input : ops[i]->input->tensors()) {
      const auto entry = entries.find(baseOf(input).get());
      if (entry != entries.end()) lives[entry->second].last = i;
    }
    if (ops[i]->definition->isView) continue;
    for (popart::Tensor* output : ops[i]->output->tensors()) {
      entries.emplace(output, lives.size());
      lives.push_back({output, i, i});
    }
  }
  return lives;
}

std::vector<std::int64_t> bytesAcrossCuts(const std::vector<Op*>& ops) {
  std::vector<std::int64_t> bytes(ops.size() + 1);
  for (const Life& life : livesIn(ops)) {
    bytes[life.first + 1] += life.tensor.info().nbytes();
    bytes[life.last + 1] -= life.tensor.info().nbytes();
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  return bytes;
}

Op* duplicate(const Op& op, Op::Settings settings) {
  return copyOf(op, std::move(settings), Node(op).inputs());
}

Value counterpart(Value output, const Op& copy) {
  const auto& outputs = output->getProducer()->output->slots;
  return copy.output->slots.at(std::ranges::find(outputs, output.get()) - outputs.begin());
}

}  // namespace abele
