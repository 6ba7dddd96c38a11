#include "graph/ir/model_graph.hpp"

#include <ranges>
#include <utility>

#include "core/error_context.hpp"
#include "core/log.hpp"
#include "graph/ir/import.hpp"
#include "graph/ir/inline_calls.hpp"
#include "graph/ir/lifting.hpp"
#include "graph/ir/schedule.hpp"
#include "graph/onnx/names.hpp"

namespace abele {
namespace {

const Operator unsupportedOperator{};

/// The tensor or the list in a Constant node, and otherwise no array.
Array valueHeldBy(const OnnxNode& node) {
  if (node.type != "Constant" || node.outputs.size() != 1) return {};
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* list = std::get_if<std::vector<double>>(&attribute)) {
      return Array::of({std::ssize(*list)}, *list).as(DataType::FLOAT);
    }
    if (const auto* list = std::get_if<Shape>(&attribute)) {
      return Array::of({std::ssize(*list)}, *list);
    }
    if (const auto* array = std::get_if<Array>(&attribute)) return *array;
  }
  return {};
}

Value addStored(Graph& graph, const std::string& name, const Array& value) {
  return graph.addTensor(name, TensorType::Const, {value.type(), value.shape()}, value);
}

}  // namespace

/// The tensors of a body are anonymous, since other bodies may use the same names.
struct ModelGraph::Scope {
  /// Null for the main graph.
  const Scope* outer = nullptr;
  std::map<std::string, Value> names;
};

ModelGraph::ModelGraph(OnnxModel model, bool lifts) {
  const auto import = [&] {
    outline_ = inlineCalls(std::move(model));
    if (lifts) liftInitializers(outline_);
    fedInputs_ = outline_.graph.fedInputs();
    for (const OnnxValue& input : fedInputs_) graph().addTensor(input.name, TensorType::Stream, {});
    for (auto& [name, value, rest] : std::exchange(outline_.graph.initializers, {})) {
      require(!name.empty(), "an initializer has no name");
      initializers_.push_back(addStored(graph(), name, value));
      unreadFields_[name] = std::move(rest);
    }
    Scope main;
    for (const OnnxNode& node : std::exchange(outline_.graph.nodes, {})) addOp(node, main);
  };
  logPass("import", import, [&] { return toString(graph()); });
}

Value ModelGraph::resolve(const std::string& name, const Scope& scope) {
  if (name.empty()) return {};
  if (const auto found = scope.names.find(name); found != scope.names.end()) return found->second;
  if (scope.outer != nullptr) return resolve(name, *scope.outer);
  const Value known = find(name);
  return known ? known : graph().addTensor(name, TensorType::ActGrad, {});
}

ModelOp& ModelGraph::addOp(const OnnxNode& node, Scope& scope) {
  const auto version = static_cast<unsigned>(opsetOf(node, outline_.opsets));
  auto op = std::make_unique<ModelOp>(popart::OperatorIdentifier(node.domain, node.type, version),
                                      Op::Settings{&graph(), node.name, describe(node)});
  const Operator* definition = findOperator(node, outline_.opsets);
  op->definition = definition != nullptr ? definition : &unsupportedOperator;
  op->attributes = node.attributes;
  op->label = node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name;
  op->isNested = scope.outer != nullptr;
  op->rest = node.rest;

  std::vector<popart::Tensor*>& inputs = op->input->slots;
  for (const std::string& name : node.inputs) inputs.push_back(resolve(name, scope).get());
  op->operandCount = inputs.size();
  for (const OnnxGraph* body : node.subgraphs()) {
    for (const Value output : addBody(*body, scope)) inputs.push_back(output.get());
  }
  op->bodyOutputCount = inputs.size() - op->operandCount;
  for (const OnnxGraph* body : node.subgraphs()) {
    for (const std::string& name : namesCapturedBy(*body))
      inputs.push_back(resolve(name, scope).get());
  }

  ModelOp* added = op.get();
  const auto addResults = [&] {
    graph().addOp(std::move(op), std::vector<TensorInfo>(node.outputs.size()));
    added->place = {added->id};
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (scope.outer != nullptr) {
        scope.names[name] = added->outTensor(i);
      } else if (!name.empty()) {
        graph().rename(added->outTensor(i), name);
      }
    }
    if (const Array value = valueHeldBy(node)) {
      added->outTensor(0)->info = {value.type(), value.shape()};
      added->outTensor(0)->data = value;
    }
  };
  withContext([&] { return describe(node); }, addResults);
  return *added;
}

Values ModelGraph::addBody(const OnnxGraph& body, Scope& outer) {
  Scope scope{&outer};
  for (const OnnxValue& input : body.inputs) {
    scope.names[input.name] = graph().addTensor({}, TensorType::Stream, {});
  }
  for (const auto& [name, value, rest] : body.initializers) {
    nested_.emplace(name, scope.names[name] = addStored(graph(), {}, value));
  }
  for (const OnnxNode& node : body.nodes) addOp(node, scope);
  Values outputs;
  for (const OnnxValue& output : body.outputs) outputs.push_back(resolve(output.name, scope));
  return outputs;
}

std::vector<ModelOp*> ModelGraph::ops() const {
  std::vector<ModelOp*> all;
  for (const auto& [id, op] : graph().getOps()) all.push_back(static_cast<ModelOp*>(op.get()));
  if (!std::ranges::is_sorted(all, {}, &ModelOp::place))
    std::ranges::sort(all, {}, &ModelOp::place);
  return all;
}

bool ModelGraph::isOutput(Value value) const {
  return std::ranges::count(outline_.graph.outputs, value->id, &OnnxValue::name) > 0;
}

std::string ModelGraph::unusedName(const std::string& wanted) const {
  std::string name = wanted;
  for (int n = 1; find(name); ++n) name = fmt::format("{}.{}", wanted, n);
  return name;
}

Value ModelGraph::addInitializer(const std::string& wanted, const Array& value) {
  // Before version 4 of the format every initializer had to be an input too.
  outline_.irVersion = std::max<std::int64_t>(outline_.irVersion, 4);
  return initializers_.emplace_back(addStored(graph(), unusedName(wanted), value));
}

Value ModelGraph::store(Value result, const Array& value) {
  const std::string name = result->id;
  graph().rename(result.get(), {});
  const Value stored = addInitializer(name, value);
  result->info = stored.info();
  replace(result, stored);
  graph().eraseOp(result->getProducer());
  return stored;
}

void ModelGraph::derive(Value stored, const std::string& type, const Values& operands,
                        const Attributes& attributes) {
  const std::string name = stored->id;
  OnnxNode node{type, {}, {name}, attributes};
  for (const Value operand : operands) node.inputs.push_back(operand->id);
  graph().rename(stored.get(), {});
  Scope main;
  ModelOp& added = addOp(node, main);
  added.place = {-1 - added.id};
  const Value result = added.result();
  while (!stored->getConsumers().empty()) redirect(*stored->getConsumers().back(), stored, result);
  forget(stored, name);
}

void ModelGraph::forget(Value stored, const std::string& name) {
  std::erase(initializers_, stored);
  std::erase_if(outline_.graph.inputs, [&](const auto& each) { return each.name == name; });
  unreadFields_.erase(name);
  graph().eraseTensor(stored.get());
}

void ModelGraph::rewrite(ModelOp& op, const std::vector<OnnxNode>& nodes) {
  const std::vector<std::string> names = nodeOf(op).outputs;
  for (popart::Tensor* old : op.output->slots) graph().rename(old, {});
  Scope main;
  for (const OnnxNode& node : nodes) {
    ModelOp& added = addOp(node, main);
    added.place.insert(added.place.begin(), op.place.begin(), op.place.end());
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Value old = op.output->slots[i];
    while (!old->getConsumers().empty()) redirect(*old->getConsumers().back(), old, find(names[i]));
  }
  graph().eraseOp(&op);
}

void ModelGraph::dropIfUnread(Value value) {
  const auto isRead = [&](Value each) { return !each->getConsumers().empty() || isOutput(each); };
  for (Values pending = value; !pending.empty();) {
    const Value next = pending.back();
    std::erase(pending, next);
    if (!next || isRead(next)) continue;
    if (ModelOp* maker = makerOf(next)) {
      if (std::ranges::any_of(maker->output->slots, isRead)) continue;
      for (const Value result : maker->output->slots) std::erase(pending, result);
      std::ranges::copy(maker->operands(), std::back_inserter(pending));
      graph().eraseOp(maker);
    } else if (std::ranges::count(initializers_, next) > 0) {
      forget(next, next->id);
    }
  }
}

OnnxModel ModelGraph::toOnnx(const std::function<Array(Value)>& valueOf) const {
  OnnxModel model = outline_;
  for (const ModelOp* op : ops()) {
    if (!op->isNested) model.graph.nodes.push_back(nodeOf(*op));
  }
  for (const Value stored : initializers_) {
    const Array value = valueOf(stored);
    if (!value && stored.type() != DataType::UNDEFINED) continue;
    const auto rest = unreadFields_.find(stored->id);
    model.graph.initializers.push_back(
        {stored->id, value, rest != unreadFields_.end() ? rest->second : ""});
  }
  return model;
}

OnnxNode nodeOf(const ModelOp& op) {
  OnnxNode node{op.type(), {}, {}, op.attributes, op.name(), op.opid.domain, op.rest};
  const auto nameOf = [](Value each) {
    return !each || Graph::isAnonymous(each.get()) ? "" : each->id;
  };
  std::ranges::transform(op.operands(), std::back_inserter(node.inputs), nameOf);
  std::ranges::transform(op.output->slots, std::back_inserter(node.outputs), nameOf);
  return node;
}

}  // namespace abele
