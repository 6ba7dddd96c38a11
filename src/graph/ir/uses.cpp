#include "graph/ir/uses.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>

namespace abele {
namespace {

bool repeatsFactor(const Use& use) {
  return use.op->type() == "Mul" && use.input == 1 && use.op->operand(0) == use.op->operand(1);
}

/// In the order of the file.
std::vector<Use> directUsesOf(Value value) {
  std::vector<Op*> readers = value->getConsumers();
  std::ranges::sort(readers, {}, &Op::id);
  readers.erase(std::unique(readers.begin(), readers.end()), readers.end());
  std::vector<Use> uses;
  for (Op* reader : readers) {
    auto* op = static_cast<ModelOp*>(reader);
    for (std::size_t i = 0; i < op->operandCount; ++i) {
      if (op->operand(i) == value && op->readsValuesOf(i)) uses.push_back({op, i});
    }
  }
  return uses;
}

/// What the static inputs that may be data are computed from. Where they follow the model's inputs,
/// that takes in no stored tensor, which may be a weight, and nothing behind a comparison.
TensorSet knownIfPossible(const std::vector<ModelOp*>& ops) {
  TensorSet fed;
  const auto isFed = [&](const popart::Tensor* tensor) {
    return tensor != nullptr &&
           (tensor->tensorType() == TensorType::Stream || fed.contains(tensor));
  };
  const auto valuesReadBy = [](const ModelOp& op) {
    std::vector<popart::Tensor*> read;
    for (std::size_t i = 0; op.isSupported() && i < op.operandCount + op.bodyOutputCount; ++i) {
      if (op.readsValuesOf(i)) read.push_back(op.input->slots[i]);
    }
    return read;
  };
  for (const ModelOp* op : ops) {
    if (std::ranges::any_of(valuesReadBy(*op), isFed))
      fed.insert(op->output->slots.begin(), op->output->slots.end());
  }
  TensorSet wanted;
  for (const ModelOp* op : std::views::reverse(ops)) {
    for (const Operator::StaticInput& input : op->definition->staticInputs) {
      if (input.mayBeData) wanted.insert(op->operand(input.index).get());
    }
    const auto isWanted = [&](const popart::Tensor* output) { return wanted.contains(output); };
    if (std::ranges::none_of(op->output->slots, isWanted)) continue;
    const bool followsData = std::ranges::any_of(op->output->slots, isFed);
    for (const popart::Tensor* input : valuesReadBy(*op)) {
      if (!followsData || (isFed(input) && !op->definition->stopsGradients)) wanted.insert(input);
    }
  }
  return wanted;
}

struct Reach {
  std::vector<Use> uses;
  /// The results of the ops that pass the value on.
  Values passed;

  Reach(Value value, const Passes& passes) {
    std::vector<Use> pending;
    const auto visit = [&](Value read) {
      const std::vector<Use> direct = directUsesOf(read);
      pending.insert(pending.end(), direct.rbegin(), direct.rend());
    };
    for (visit(value); !pending.empty();) {
      const Use use = pending.back();
      pending.pop_back();
      if (use.input == 0 && use.op->output->slots.size() == 1 && passes(*use.op)) {
        visit(passed.emplace_back(use.op->result()));
      } else {
        uses.push_back(use);
      }
    }
  }
};

}  // namespace

std::vector<Use> usesOf(Value value, const Passes& passes) { return Reach(value, passes).uses; }

Value sourceOf(Value value, const Passes& passes) {
  for (const ModelOp* op = makerOf(value); op && op->operand() && passes(*op);
       op = makerOf(value)) {
    value = op->operand();
  }
  return value;
}

std::vector<std::string> aliasesOf(Value value) {
  std::vector<std::string> names;
  for (const Value alias : Reach(value, isIdentity).passed) {
    if (!Graph::isAnonymous(alias.get())) names.push_back(alias->id);
  }
  return names;
}

bool isTied(Value value) {
  return std::ranges::count_if(usesOf(value), std::not_fn(repeatsFactor)) > 1;
}

TensorSet staticInputsOf(const std::vector<ModelOp*>& ops) {
  TensorSet required;
  // An op does better if it knows these, but what they are computed from need not be constant.
  TensorSet welcome = knownIfPossible(ops);
  for (const ModelOp* op : std::views::reverse(ops)) {
    for (const auto& [index, attribute, mayBeData] : op->definition->staticInputs) {
      if (mayBeData) continue;
      (attribute.empty() ? welcome : required).insert(op->operand(index).get());
    }
    const auto isRequired = [&](const popart::Tensor* output) { return required.contains(output); };
    if (!op->isSupported() || std::ranges::none_of(op->output->slots, isRequired)) continue;
    for (std::size_t i = 0; i < op->operandCount + op->bodyOutputCount; ++i) {
      if (op->readsValuesOf(i)) required.insert(op->input->slots[i]);
    }
  }
  required.merge(welcome);
  return required;
}

void untie(ModelGraph& model, const Values& initializers, const Owners& owners) {
  // Each initializer, and each Identity of it, which becomes one too.
  std::unordered_map<const popart::Tensor*, const popart::Tensor*> tied;
  for (const Value each : initializers) tied.emplace(each.get(), each.get());
  for (const ModelOp* op : model.ops()) {
    if (op->isNested || !isIdentity(*op) || op->output->slots.size() != 1) continue;
    if (const auto source = tied.find(op->operand().get()); source != tied.end())
      tied.emplace(model.store(op->result(), op->operand()->data).get(), source->second);
  }

  // The first op to read a tensor keeps it, unless a body reads it too or it has an owner's name.
  TensorSet taken;
  for (const ModelOp* op : model.ops()) {
    taken.insert(op->input->slots.begin() + op->operandCount, op->input->slots.end());
  }
  std::map<std::pair<const popart::Tensor*, std::string>, Value> owned;
  for (const auto& [use, owner] : owners) {
    const Value shared = use.operand();
    if (!tied.contains(shared.get()) || (shared->id != owner.name && !use.op->isNested)) continue;
    taken.insert(shared.get());
    owned.try_emplace({tied.at(shared.get()), owner.key}, shared);
  }
  Values left;
  for (ModelOp* op : model.ops()) {
    if (op->isNested) continue;
    const bool isSquare = op->operandCount == 2 && repeatsFactor({op, 1});
    for (std::size_t i = isSquare ? 1 : 0; i < op->operandCount; ++i) {
      const Value shared = op->operand(i);
      if (!tied.contains(shared.get()) || !op->readsValuesOf(i)) continue;
      const auto owner = owners.find({op, i});
      Value unowned;
      Value& own =
          owner == owners.end() ? unowned : owned[{tied.at(shared.get()), owner->second.key}];
      if (own) {
        left.push_back(shared);
      } else if (taken.insert(shared.get()).second) {
        own = shared;
      } else {
        const bool isNamed = owner != owners.end() && !owner->second.name.empty();
        own = model.addInitializer(isNamed ? owner->second.name : shared->id, shared->data);
      }
      op->getGraph().setInput(op, i, own.get());
    }
    if (isSquare) op->getGraph().setInput(op, 0, op->operand(1).get());
  }
  for (const Value each : left) {
    if (tied.erase(each.get()) > 0) model.dropIfUnread(each);
  }
}

bool untieRunningStatistics(ModelGraph& model) {
  Values statistics = model.initializers();
  std::erase_if(statistics, [](Value stored) {
    return !stored->data || std::ranges::none_of(usesOf(stored), &Use::isRunningStatistic) ||
           (!isTied(stored) && aliasesOf(stored).empty());
  });
  untie(model, statistics);
  return !statistics.empty();
}

}  // namespace abele
