#include "graph/ir/loop_op.hpp"

#include <algorithm>

#include "graph/ir/copier.hpp"
#include "graph/ir/op_lowering.hpp"

namespace abele {
namespace {

Several<TensorInfo> outputsOfLoop(const Node& n) {
  const LoopOp& op = *asLoop(n.op());
  Several<TensorInfo> infos{n.input(0).info()};
  for (std::size_t i = 1; i < op.results().size(); ++i) {
    const Value result = op.result(i);
    infos.emplace_back(result.type(),
                       op.isCarried(i) ? result.shape() : concatenated({op.room}, result.shape()));
  }
  return infos;
}

const Operator loopOperator{
    .name = "Loop",
    .domain = ownDomain,
    .infer = outputsOfLoop,
    .gradient = gradientOfLoop,
    .lower = lowerLoop,
    .inputOrder =
        [](const Node& n, std::size_t input) {
          return preferredOrder(asLoop(n.op())->parameter(input));
        },
};

const Operator yieldOperator{
    .name = "Yield",
    .domain = ownDomain,
    .infer = [](const Node&) { return Several<TensorInfo>(); },
    .lower = [](const Node&, Lowering&) { return Several<poplar::Tensor>(); },
};

popart::OperatorIdentifier identifierOf(const Operator& definition) {
  return {std::string(definition.domain), std::string(definition.name), 1};
}

void appendInput(Op& op, Value input) {
  op.input->slots.push_back(nullptr);
  op.getGraph().setInput(&op, std::ssize(op.input->slots) - 1, input.get());
}

}  // namespace

LoopOp::LoopOp(const Settings& settings, std::int64_t most, bool backwards,
               std::size_t carriedCount)
    : Op(identifierOf(loopOperator), settings),
      most(most),
      backwards(backwards),
      carriedCount(carriedCount),
      body_(std::make_unique<Graph>(getIr(), "body")) {
  definition = &loopOperator;
}

std::unique_ptr<Op> LoopOp::clone() const {
  auto copy = std::make_unique<LoopOp>(settings, most, backwards, carriedCount);
  copy->room = room;
  Copier copier(copy->body());
  for (const Value each : body_->inputs) {
    copier.bind(each, copy->body().inputs.emplace_back(
                          copy->body().addTensor({}, TensorType::ActGrad, each.info())));
  }
  copy->setResults(copier.copy(results(), effects()));
  return copy;
}

bool LoopOp::hasSideEffect() const { return !effects().empty(); }

void LoopOp::setResults(const Values& results) {
  auto yield = std::make_unique<Op>(identifierOf(yieldOperator), body_->currentSettings);
  yield->definition = &yieldOperator;
  yield->pruneable = false;
  yield_ = yield.get();
  // Not by `connect`, which would refuse what the gradient collects of a value with a live axis.
  for (const Value result : results) yield->input->slots.push_back(result.get());
  body_->addOp(std::move(yield), {});
}

std::vector<Op*> LoopOp::effects() const {
  std::vector<Op*> ops;
  for (const auto& [id, op] : body_->getOps()) {
    if (op.get() != yield_ && (!op->pruneable || op->hasSideEffect())) ops.push_back(op.get());
  }
  return ops;
}

Value LoopOp::capture(Value outer) {
  appendInput(*this, outer);
  return body_->inputs.emplace_back(body_->addTensor({}, TensorType::ActGrad, outer.info()));
}

Value LoopOp::collect(Value inner) {
  const std::vector<popart::Tensor*>& all = yield_->input->slots;
  const auto found = std::find(all.begin() + 1 + carriedCount, all.end(), inner.get());
  if (found != all.end()) return output->slots[found - all.begin()];
  appendInput(*yield_, inner);
  return getGraph().addOutput(this, {inner.type(), concatenated({room}, inner.shape())});
}

void LoopOp::addDependents(TensorSet& tensors, bool floatsOnly) const {
  std::vector pending(tensors.begin(), tensors.end());
  const auto add = [&](Value value) {
    if ((!floatsOnly || isFloat(value.type())) && tensors.insert(value.get()).second)
      pending.push_back(value.get());
  };
  while (!pending.empty()) {
    const popart::Tensor* tensor = pending.back();
    pending.pop_back();
    for (const Op* reader : tensor->getConsumers()) {
      std::ranges::for_each(reader->output->slots, add);
      for (std::size_t i = 1; reader == yield_ && isCarried(i); ++i) {
        if (result(i).get() == tensor) add(parameter(i));
      }
    }
  }
}

LoopOp* asLoop(const Op& op) {
  // A graph that is const still gives out its ops to be changed.
  return op.definition == &loopOperator ? static_cast<LoopOp*>(const_cast<Op*>(&op)) : nullptr;
}

std::vector<LoopOp*> loopsIn(const Graph& graph) {
  std::vector<LoopOp*> loops;
  for (const auto& [id, op] : graph.getOps()) {
    if (LoopOp* each = asLoop(*op)) loops.push_back(each);
  }
  return loops;
}

}  // namespace abele
