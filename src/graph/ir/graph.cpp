#include "popart/graph.hpp"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "core/error.hpp"
#include "core/limits.hpp"

namespace popart {

using abele::expect;
using abele::require;

namespace {

/// The 7 of "%7%".
std::optional<std::size_t> numberIn(const TensorId& id) {
  std::size_t number = 0;
  if (!id.starts_with('%')) return std::nullopt;
  if (std::from_chars(id.data() + 1, id.data() + id.size(), number).ec != std::errc())
    return std::nullopt;
  return number;
}

}  // namespace

Op* Tensor::getProducer() const {
  require(hasProducer(), "tensor '{}' has no producer", id);
  return producer_;
}

Tensor* Tensors::find(const TensorId& id) const {
  if (const auto found = named_.find(id); found != named_.end()) return found->second.get();
  const std::size_t number = numberIn(id).value_or(anonymous_.size());
  Tensor* tensor = number < anonymous_.size() ? anonymous_[number].get() : nullptr;
  return tensor != nullptr && tensor->id == id ? tensor : nullptr;
}

Tensor* Tensors::get(const TensorId& id) const {
  Tensor* tensor = find(id);
  require(tensor != nullptr, "there is no tensor '{}'", id);
  return tensor;
}

std::vector<TensorId> Tensors::getAllTensorIds() const {
  std::vector<TensorId> ids;
  ids.reserve(n());
  for (const Tensor* tensor : getAll()) ids.push_back(tensor->id);
  return ids;
}

std::vector<Tensor*> Tensors::getAll() const {
  std::vector<Tensor*> all;
  all.reserve(n());
  for (const auto& [id, tensor] : named_) all.push_back(tensor.get());
  for (const auto& tensor : anonymous_) {
    if (tensor) all.push_back(tensor.get());
  }
  return all;
}

std::vector<Tensor*> Tensors::getOfType(TensorType type) const {
  std::vector<Tensor*> chosen = getAll();
  std::erase_if(chosen, [type](const Tensor* tensor) { return tensor->tensorType() != type; });
  return chosen;
}

void Tensors::insert(std::unique_ptr<Tensor> tensor, const TensorId& id) {
  ++count_;
  tensor->anonymous_ = id.empty();
  if (!id.empty()) {
    tensor->id = id;
    named_.emplace(id, std::move(tensor));
    return;
  }
  do {
    tensor->id = '%' + std::to_string(anonymous_.size()) + '%';
    anonymous_.emplace_back();
  } while (named_.contains(tensor->id));
  anonymous_.back() = std::move(tensor);
}

std::unique_ptr<Tensor> Tensors::extract(Tensor* tensor) {
  --count_;
  if (tensor->anonymous_) return std::move(anonymous_[numberIn(tensor->id).value()]);
  return std::move(named_.extract(tensor->id).mapped());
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
  require(id.empty() || !tensors_.contains(id), "two tensors have the name '{}'", id);
  abele::requireTensorShape(info.shape());
  require(tensors_.n() < abele::mostTensors, "the step has come to the limit of {} tensors",
          abele::mostTensors);
  abele::requireRoomToGrow("the next part of the graph");
  auto owned = std::make_unique<Tensor>();
  Tensor* tensor = owned.get();
  tensor->info = std::move(info);
  tensor->data = std::move(data);
  tensor->graph_ = this;
  tensor->type_ = type;
  tensor->constant_ = type == TensorType::Const;
  tensors_.insert(std::move(owned), id);
  return tensor;
}

Op* Graph::addOp(std::unique_ptr<Op> op, const std::vector<TensorInfo>& infos) {
  const auto varies = [](const Tensor* input) { return input != nullptr && !input->constant_; };
  const bool constant = std::ranges::none_of(op->input->slots, varies) && op->isPure();
  op->output->slots.clear();
  for (const TensorInfo& info : infos) {
    op->output->slots.push_back(addTensor({}, TensorType::ActGrad, info));
  }
  for (Tensor* output : op->output->slots) {
    output->producer_ = op.get();
    output->constant_ = constant;
  }
  for (Tensor* input : op->input->slots) {
    if (input != nullptr) input->consumers_.push_back(op.get());
  }
  const OpId id = op->id = nextOpId_++;
  return ops_.emplace_hint(ops_.end(), id, std::move(op))->second.get();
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
  tensors_.extract(tensor);
}

void Graph::rename(Tensor* tensor, const TensorId& id) {
  require(id.empty() || !tensors_.contains(id), "two tensors have the name '{}'", id);
  tensors_.insert(tensors_.extract(tensor), id);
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
