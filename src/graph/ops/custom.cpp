// The adapter that makes a user's Op and Opx into an Operator. No built-in operator uses it.

#include <deque>
#include <map>
#include <type_traits>
#include <utility>

#include "graph/ir/op_lowering.hpp"
#include "graph/ir/random.hpp"
#include "graph/ir/registry.hpp"
#include "popart/opmanager.hpp"
#include "popart/popx/opxmanager.hpp"

namespace abele {
namespace {

using popart::GradOpInType;

Values addCustomOp(Graph& graph, std::unique_ptr<Op> op, const Values& inputs);

/// A user's methods are not all const, and the graph does hold its ops as mutable.
Op& mutableOp(const Node& n) { return *n.graph().getOps().at(n.op().id); }

void setInput(Values& inputs, int index, Value value) {
  require(index >= 0, "{} is not the index of an input", index);
  if (index >= std::ssize(inputs)) inputs.resize(index + 1);
  inputs[index] = value;
}

Several<TensorInfo> declaredOutputs(const Node& n) {
  Several<TensorInfo> infos;
  for (const auto& [index, info] : n.op().declaredOutputs()) {
    require(index == std::ssize(infos) && info.isSet(), "its setup() leaves outInfo({}) unset",
            infos.size());
    infos.push_back(info);
  }
  return infos;
}

Value operandOfGradient(const Node& n, const Gradients& dy, const popart::GradInOutMapper& mapper) {
  if (mapper.type == GradOpInType::In) return n.op().inTensor(mapper.iNonGrad);
  const Value output = n.output(mapper.iNonGrad);
  if (mapper.type == GradOpInType::Out) return output;
  return dy[mapper.iNonGrad] ? dy[mapper.iNonGrad] : zerosLike(output);
}

Values customGradient(const Node& n, const Gradients& dy) {
  std::vector<std::unique_ptr<Op>> gradOps = mutableOp(n).getGradOps();
  require(!gradOps.empty(), "the operator has no gradient: its getGradOps() gives no op");
  Values gradients(n.inputs().size());
  for (std::unique_ptr<Op>& gradOp : gradOps) {
    Values operands;
    for (const popart::GradInOutMapper& mapper : gradOp->gradInputInfo()) {
      setInput(operands, mapper.iGrad, operandOfGradient(n, dy, mapper));
    }
    const std::map<int, int> targets = gradOp->gradOutToNonGradIn();
    const Values results = addCustomOp(n.graph(), std::move(gradOp), operands);
    for (const auto& [output, input] : targets) {
      require(0 <= output && output < std::ssize(results) &&
                  results[output].info() == n.op().inInfo(input),
              "output {} of its gradient op must be {}, as input {} is", output,
              toString(n.op().inInfo(input)), input);
      gradients[input] = plus(gradients[input], results[output]);
    }
  }
  return gradients;
}

Several<poplar::Tensor> growCustomOp(const Node& n, Lowering& l) {
  Several<poplar::Tensor> outputs =
      popart::popx::OpxManager::grow(mutableOp(n), l.graph, l.inputs, l.program);
  // One might be a view of a weight, which the schedule would not know.
  for (poplar::Tensor& output : outputs) output = l.duplicate(output);
  return outputs;
}

Values addCustomOp(Graph& graph, std::unique_ptr<Op> op, const Values& inputs) {
  static const Operator adapter{.name = "Custom",
                                .infer = declaredOutputs,
                                .gradient = customGradient,
                                .lower = growCustomOp};
  op->definition = &adapter;
  op->settings = graph.currentSettings;
  return connect(std::move(op), inputs);
}

/// Never moves, since its definition refers to it.
struct Registration {
  popart::OperatorIdentifier opid;
  popart::OpManager::OpFactoryFunc factory;
  Operator definition;

  Values expand(const Node& n) const {
    std::unique_ptr<Op> op = factory({opid, n.op().settings, popart::Attributes(n.attributes())});
    require(op != nullptr, "its OpCreator gave no op");
    op->attributes = n.attributes();
    Values inputs = n.inputs();
    if (op->requiresRandomSeed()) {
      const Value units = cast(randomUnits(n, {2}), DataType::DOUBLE);
      setInput(inputs, op->getSeedInIndex(), cast(units * 0x1p32, DataType::UINT32));
    }
    return addCustomOp(n.graph(), std::move(op), inputs);
  }
};

auto& opxFactories() {
  static std::map<popart::OperatorIdentifier, popart::popx::OpxManager::OpxFactoryFunc> factories;
  return factories;
}

}  // namespace
}  // namespace abele

namespace popart {

using abele::require;

template <class T>
T Attributes::getAttribute(const std::string& name) const {
  // Floats are held as doubles.
  using Held =
      std::conditional_t<std::is_same_v<T, Float>, double,
                         std::conditional_t<std::is_same_v<T, Floats>, std::vector<double>, T>>;
  require(hasAttribute(name), "'{}' is required", name);
  const Held* value = std::get_if<Held>(&values_.at(name));
  require(value != nullptr, "'{}' is not of the type that the operator reads", name);
  if constexpr (std::is_same_v<T, Floats>) {
    return {value->begin(), value->end()};
  } else {
    return static_cast<T>(*value);
  }
}

template Attributes::Int Attributes::getAttribute(const std::string&) const;
template Attributes::Ints Attributes::getAttribute(const std::string&) const;
template Attributes::Float Attributes::getAttribute(const std::string&) const;
template Attributes::Floats Attributes::getAttribute(const std::string&) const;
template Attributes::String Attributes::getAttribute(const std::string&) const;
template Attributes::Strings Attributes::getAttribute(const std::string&) const;

void OpManager::registerOp(const OperatorIdentifier& opid, OpFactoryFunc factory) {
  static std::deque<abele::Registration> registrations;
  registrations.push_back({opid, std::move(factory)});
  abele::Registration& added = registrations.back();
  added.definition = {
      .name = added.opid.type,
      .domain = added.opid.domain,
      .since = opid.version,
      .inputs = {0, abele::Operator::any - 1},  // With `any`, none could be left out.
      .expand = [&added](const abele::Node& n) { return added.expand(n); },
  };
  abele::registerOperator(added.definition);
}

namespace popx {

void OpxManager::registerOpx(const OperatorIdentifier& opid, OpxFactoryFunc factory) {
  abele::opxFactories()[opid] = std::move(factory);
}

std::vector<poplar::Tensor> OpxManager::grow(Op& op, poplar::Graph& graph,
                                             const std::vector<poplar::Tensor>& inputs,
                                             poplar::program::Sequence& program) {
  require(abele::opxFactories().contains(op.opid),
          "no OpxCreator has registered {} of {} version {}", op.opid.type, op.opid.domain,
          op.opid.version);
  Devicex device(graph);
  device.inputs_ = inputs;
  device.outputs_.resize(op.output->slots.size());
  abele::opxFactories().at(op.opid)(&op, &device)->grow(program);
  for (std::size_t i = 0; i < device.outputs_.size(); ++i) {
    require(device.outputs_[i].valid(), "its grow() does not set output {}", i);
  }
  return device.outputs_;
}

const poplar::Tensor& Opx::getInTensor(InIndex index) const {
  require(hasInput(index), "it has no input {}", index);
  return dv_p->inputs_[index];
}

void Opx::setOutTensor(OutIndex index, const poplar::Tensor& tensor) const {
  const TensorInfo& declared = op_p->outTensor(index)->info;
  const TensorInfo given(abele::viewOf(graph(), tensor, "setOutTensor").type(),
                         abele::shapeOf(tensor));
  require(given == declared, "its setup() declares output {} as {}, but its grow() gives {}", index,
          toString(declared), toString(given));
  dv_p->outputs_[index] = tensor;
}

poplar::Tensor Opx::cloneNcopy(poplar::program::Sequence& program,
                               const poplar::Tensor& tensor) const {
  const abele::program::View& view = abele::viewOf(tensor);
  poplar::Tensor copy =
      abele::addVariable(graph(), view.type(), view.shape(), view.memoryOrder(), op_p->str());
  program.add(poplar::program::Copy(tensor, copy, false, debugContext()));
  return copy;
}

void Opx::requireClass(bool isExpected) const {
  require(isExpected, "the Opx that is registered for {} expects another op", op_p->opid.type);
}

}  // namespace popx
}  // namespace popart
