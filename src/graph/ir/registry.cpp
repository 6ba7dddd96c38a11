#include "graph/ir/registry.hpp"

#include <algorithm>
#include <memory>
#include <unordered_map>
#include <utility>

#include "graph/ir/counted_ops.hpp"
#include "graph/ir/evaluate.hpp"
#include "graph/ir/size_ranges.hpp"

namespace abele {
namespace {

void requireInputCount(const Operator& definition, Values& inputs) {
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  const auto [least, most] = definition.inputs;
  require(std::ssize(inputs) >= least, "it needs {} inputs, but has {}", least, inputs.size());
  require(std::ssize(inputs) <= most, "it takes at most {} inputs, but has {}", most,
          inputs.size());
  // In a list of any length that cannot be empty, no entry is optional.
  const std::int64_t required = most == Operator::any && least > 0 ? std::ssize(inputs) : least;
  for (std::int64_t i = 0; i < required; ++i) {
    require(static_cast<bool>(inputs[i]), "input {} is required", i);
  }
}

void turnIntoAttributes(const Operator& definition, Values& inputs, Attributes& attributes) {
  for (const auto& [index, attribute, mayBeData] : definition.staticInputs) {
    if (attribute.empty() || index >= inputs.size() || !inputs[index]) continue;
    const Value input = inputs[index];
    const Array value = input->isConstant() ? evaluate(input)[0]
                        : extentOf(input)   ? Array()
                                            : valueIfFixed(input);
    if (!value && mayBeData) continue;
    require(
        static_cast<bool>(value),
        "its '{}' must be known before the model runs, but '{}' depends on an input or a weight",
        attribute, input->id);
    attributes[std::string(attribute)] = value;
    inputs[index] = {};
  }
}

using Index = std::unordered_map<std::string_view, std::vector<const Operator*>>;

const Index& builtInIndex() {
  static const Index index = [] {
    Index byName;
    for (const Operator& definition : builtInOperators())
      byName[definition.name].push_back(&definition);
    return byName;
  }();
  return index;
}

/// Static objects add to this one, perhaps before the built-in definitions are initialised.
Index& registeredIndex() {
  static Index index;
  return index;
}

}  // namespace

void registerOperator(const Operator& definition) {
  registeredIndex()[definition.name].push_back(&definition);
}

const Operator* findOperator(std::string_view domain, std::string_view type, std::int64_t opset) {
  const Operator* best = nullptr;
  for (const Index* index : {&builtInIndex(), &std::as_const(registeredIndex())}) {
    const auto found = index->find(type);
    if (found == index->end()) continue;
    for (const Operator* candidate : found->second) {
      if (candidate->domain != domain || candidate->since > opset) continue;
      if (best == nullptr || candidate->since >= best->since) best = candidate;
    }
  }
  if (domain != ownDomain) return best;
  for (const std::string_view other : {onnxDomain, graphcoreDomain}) {
    if (best == nullptr) best = findOperator(other, type, newestOpset);
  }
  return best;
}

Values instantiate(Graph& graph, const Operator& definition, std::int64_t opset, Values inputs,
                   Attributes attributes, std::int64_t outputCount) {
  requireInputCount(definition, inputs);
  turnIntoAttributes(definition, inputs, attributes);

  std::unique_ptr<Op> op = definition.makeOp(
      {std::string(definition.domain), std::string(definition.name), static_cast<unsigned>(opset)},
      graph.currentSettings, attributes);
  op->definition = &definition;
  op->attributes = std::move(attributes);
  op->output->slots.resize(outputCount);

  Values outputs = connect(std::move(op), inputs);
  require(std::ssize(outputs) >= outputCount, "it has {} outputs, but Abele supports {} here",
          outputCount, outputs.size());
  return outputs;
}

Values connect(std::unique_ptr<Op> op, const Values& inputs) {
  op->input->slots.reserve(inputs.size());
  for (const Value input : inputs) op->input->slots.push_back(input.get());
  if (needsExtents(*op)) return applyWithExtents(*op);
  if (op->definition->expand) return op->definition->expand(*op);
  op->setup();
  const Several<TensorInfo> infos = op->definition->infer(*op);
  Graph& graph = op->getGraph();
  const auto& made = graph.addOp(std::move(op), infos)->output->slots;
  return std::vector<Value>(made.begin(), made.end());
}

}  // namespace abele
