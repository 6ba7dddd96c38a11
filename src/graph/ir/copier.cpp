#include "graph/ir/copier.hpp"

#include <algorithm>
#include <unordered_set>

#include "graph/ir/node.hpp"
#include "graph/ir/schedule.hpp"

namespace abele {

Op* copyOf(const Op& op, Op::Settings settings, const Values& inputs) {
  std::unique_ptr<Op> copy = op.clone();
  copy->definition = op.definition;  // A custom operator's clone() may start afresh.
  copy->settings = std::move(settings);
  for (const Value input : inputs) copy->input->slots.push_back(input.get());
  std::vector<TensorInfo> outputs;
  outputs.reserve(op.output->slots.size());
  for (const Value output : op.output->slots) outputs.push_back(output.info());
  Graph& graph = copy->getGraph();
  return graph.addOp(std::move(copy), outputs);
}

Values Copier::copy(const Values& values, const std::vector<Op*>& effects) {
  const auto lackedBy = [this](Values wanted) {
    std::erase(wanted, Value());
    return ancestors(wanted, [this](Value value) { return isThere(value); });
  };
  Values wanted = values;
  for (const Op* op : effects) std::ranges::copy(op->input->slots, std::back_inserter(wanted));
  std::vector<Op*> ops = lackedBy(wanted);
  ops.insert(ops.end(), effects.begin(), effects.end());

  // The schedule breaks ties by age. But a transform may have made an op read a younger one.
  std::ranges::sort(ops, {}, &Op::id);
  std::unordered_set<const Op*> done;
  for (Op* op : ops) {
    std::vector<Op*> order = lackedBy(Node(*op).inputs());
    order.push_back(op);
    for (const Op* each : order) {
      if (done.insert(each).second) add(*each);
    }
  }
  Values copies;
  for (const Value value : values) copies.push_back(counterpartOf(value));
  return copies;
}

bool Copier::isThere(Value value) {
  if (!copies_.contains(value.get())) bind(value, boundary_ ? boundary_(value) : Value());
  return static_cast<bool>(copies_.at(value.get()));
}

Value Copier::counterpartOf(Value value) {
  if (!value) return {};
  if (!isThere(value)) {
    expect(value->tensorType() == TensorType::Const, "a value that is bound, copied or constant");
    bind(value, constant(destination_, value->data));
  }
  return copies_.at(value.get());
}

void Copier::add(const Op& op) {
  Values inputs;
  for (const Value input : op.input->slots) inputs.push_back(counterpartOf(input));
  Op::Settings settings = op.settings;
  settings.graph = &destination_;
  const Op* copy = copyOf(op, std::move(settings), inputs);
  for (std::size_t i = 0; i < op.output->slots.size(); ++i) {
    Value& entry = copies_[op.output->slots[i]];
    if (!entry) entry = copy->output->slots[i];
  }
}

}  // namespace abele
