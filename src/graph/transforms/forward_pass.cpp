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

bool recomputes(const Graph& graph) {
  return std::ranges::any_of(graph.getOps(), [](const auto& entry) {
    return entry.second->settings.recomputeType == popart::RecomputeType::Recompute;
  });
}

Value viewedBy(Value value) {
  const bool isView = value->hasProducer() && value->getProducer()->definition->isView;
  return isView ? Node(*value->getProducer()).input() : Value();
}

Value baseOf(Value value) {
  while (const Value viewed = viewedBy(value)) value = viewed;
  return value;
}

std::vector<Life> livesIn(const std::vector<Op*>& ops) {
  std::vector<Life> lives;
  std::unordered_map<const popart::Tensor*, std::size_t> entries;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    for (const Value input : ops[i]->input->tensors()) {
      const auto entry = entries.find(input.get());
      if (entry != entries.end()) lives[entry->second].last = i;
    }
    for (popart::Tensor* output : ops[i]->output->tensors()) {
      if (!ops[i]->definition->isView) {
        entries.emplace(output, lives.size());
        lives.push_back({output, i, i});
      } else if (const auto viewed = entries.find(viewedBy(output).get());
                 viewed != entries.end()) {
        entries.emplace(output, viewed->second);
      }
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
