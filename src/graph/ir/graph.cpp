#include "popart/graph.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/limits.hpp"

namespace popart {

using abele::expect;
using abele::require;

namespace {

/// For a graph whose size shows only as it grows.
void requireRoomBeside(std::int64_t tensors) {
  require(tensors < abele::mostTensors, "the step has come to the limit of {} tensors",
          abele::mostTensors);
  if ((tensors + 1) % 1024 == 0) abele::requireMemory(2 << 20, "the next part of the graph");
}

}  // namespace

Op* Tensor::getProducer() const {
  require(hasProducer(), "tensor '{}' has no producer", id);
  return producer_;
}

Tensor* Tensors::find(const TensorId& id) const {
  const auto found = tensors_.find(id);
  return found == tensors_.end() ? nullptr : found->second.get();
}

Tensor* Tensors::get(const TensorId& id) const {
  Tensor* tensor = find(id);
  require(tensor != nullptr, "there is no tensor '{}'", id);
  return tensor;
}

std::vector<TensorId> Tensors::getAllTensorIds() const {
  std::vector<TensorId> ids;
  ids.reserve(n());
  for (const auto& [id, tensor] : tensors_) ids.push_back(id);
  return ids;
}

std::vector<Tensor*> Tensors::getAll() const {
  std::vector<Tensor*> all;
  all.reserve(n());
  for (const auto& [id, tensor] : tensors_) all.push_back(tensor.get());
  return all;
}

std::vector<Tensor*> Tensors::getOfType(TensorType type) const {
  std::vector<Tensor*> chosen = getAll();
  std::erase_if(chosen, [type](const Tensor* tensor) { return tensor->tensorType() != type; });
  return chosen;
}

bool TensorIndexMap::hasIndex(int index) const {
  return 0 <= index && index < std::ssize(slots) && slots[index] != nullptr;
}

Tensor* TensorIndexMap::tensor(int index) const {
  require(hasIndex(index), "the op has no tensor at index {}", index);
  return slots[index];
}

const TensorId& TensorIndexMap::id(int index) const { return tensor(index)->id; }

std::vector<Tensor*> TensorIndexMap::tensors() const {
  std::vector<Tensor*> present = slots;
  std::erase(present, nullptr);
  return present;
}

Graph::Graph(Ir& ir, std::string name)
    : currentSettings{.graph = this}, ir_(ir), name_(std::move(name)) {}

Graph::~Graph() = default;

Tensor* Graph::addTensor(const TensorId& id, TensorType type, TensorInfo info, abele::Array data) {
  require(!tensors_.contains(id), "two tensors have the name '{}'", id);
  abele::requireTensorShape(info.shape());
  requireRoomBeside(tensors_.n());
  auto owned = std::make_unique<Tensor>();
  Tensor* tensor = owned.get();
  tensor->info = std::move(info);
  tensor->data = std::move(data);
  tensor->graph_ = this;
  tensor->type_ = type;
  tensor->constant_ = type == TensorType::Const;
  tensors_.tensors_.emplace(tensor->id, std::move(owned));
  rename(tensor, id);
  return tensor;
}

Op* Graph::addOp(std::unique_ptr<Op> op, const std::vector<TensorInfo>& infos) {
  const std::vector<Tensor*> operands = op->input->tensors();
  const bool constant = op->isPure() && std::ranges::all_of(operands, &Tensor::isConstant);
  op->output->slots.clear();
  for (const TensorInfo& info : infos) {
    op->output->slots.push_back(addTensor({}, TensorType::ActGrad, info));
  }
  for (Tensor* output : op->output->slots) {
    output->producer_ = op.get();
    output->constant_ = constant;
  }
  for (Tensor* input : operands) input->consumers_.push_back(op.get());
  const OpId id = op->id = nextOpId_++;
  return ops_.emplace(id, std::move(op)).first->second.get();
}

Tensor* Graph::addOutput(Op* op, const TensorInfo& info) {
  Tensor* output = op->output->slots.emplace_back(addTensor({}, TensorType::ActGrad, info));
  output->producer_ = op;
  return output;
}

void Graph::eraseOp(Op* op) {
  for (InIndex i = 0; i < std::ssize(op->input->slots); ++i) setInput(op, i, nullptr);
  for (Tensor* output : op->output->tensors()) eraseTensor(output);
  constraints.erase(op);
  for (auto& [later, before] : constraints) std::erase(before, op);
  ops_.erase(op->id);
}

void Graph::eraseTensor(Tensor* tensor) {
  expect(tensor->consumers_.empty(), "a tensor that nothing consumes");
  tensors_.tensors_.erase(tensors_.tensors_.find(tensor->id));
}

void Graph::rename(Tensor* tensor, const TensorId& id) {
  TensorId name = id;
  require(id.empty() || !tensors_.contains(id), "two tensors have the name '{}'", id);
  while (name.empty() || tensors_.contains(name)) name = fmt::format("%{}%", nextAnonymousId_++);
  auto entry = tensors_.tensors_.extract(tensor->id);
  entry.key() = tensor->id = name;
  tensors_.tensors_.insert(std::move(entry));
  tensor->anonymous_ = id.empty();
}

void Graph::setInput(Op* op, InIndex index, Tensor* tensor) {
  if (Tensor* old = std::exchange(op->input->slots.at(index), tensor)) {
    // From the back, since ops are mostly removed newest first.
    auto& consumers = old->consumers_;
    consumers.erase(std::prev(std::find(consumers.rbegin(), consumers.rend(), op).base()));
  }
  if (tensor != nullptr) tensor->consumers_.push_back(op);
}

}  // namespace popart
