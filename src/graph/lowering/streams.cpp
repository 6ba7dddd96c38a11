#include "graph/lowering/streams.hpp"

#include "core/error.hpp"
#include "graph/lowering/host_data.hpp"
#include "popart/attributenames.hpp"
#include "popart/error.hpp"
#include "popart/inputsettings.hpp"
#include "poplar/exceptions.hpp"

namespace abele {
namespace {

using popart::AnchorReturnTypeId;

TensorInfo stacked(Shape leading, const TensorInfo& info) {
  std::erase(leading, 1);
  return {info.dataType(), concatenated(leading, info.shape())};
}

template <class Data>
void requireFits(Value tensor, const Data& buffer) {
  requireHostType(tensor->id, tensor.type(), buffer.info.dataType());
  require<popart::runtime_error>(buffer.data != nullptr || tensor.size() == 0,
                                 "no buffer was given for '{}'", tensor->id);
  require<popart::runtime_error>(buffer.info.nelms() == tensor.size(),
                                 "a micro-batch of '{}' has the shape {}, but its buffer has {}",
                                 tensor->id, tensor.shape(), buffer.info.shape());
}

std::int64_t replicasOf(const popart::Ir& ir) {
  return ir.getSessionOptions().replicatedGraphCount;
}

bool isBroadcast(const popart::Ir& ir, const TensorId& input) {
  const auto& metadata = ir.getModel().metadata;
  const auto mode = metadata.find(fmt::format("{}/{}", popart::sReplicatedStreamMode, input));
  return mode != metadata.end() &&
         mode->second == std::to_string(static_cast<int>(popart::ReplicatedStreamMode::Broadcast));
}

std::string inputHandle(Value input) { return "input/" + input->id; }
std::string anchorHandle(Value anchor) { return "anchor/" + anchor->id; }

TensorInfo inputBufferInfo(const popart::Ir& ir, const TensorId& id) {
  return stacked({ir.getDataFlow().batchesPerStep(), ir.getSessionOptions().getAccumulationFactor(),
                  isBroadcast(ir, id) ? 1 : replicasOf(ir)},
                 ir.getTensor(id)->info);
}

}  // namespace

TensorInfo anchorBufferInfo(const popart::Ir& ir, const TensorId& id) {
  const popart::AnchorReturnType& type = ir.getDataFlow().art(id);
  const std::int64_t batches = ir.getDataFlow().batchesPerStep();
  const std::int64_t microBatches = ir.getSessionOptions().getAccumulationFactor();
  Shape leading;
  if (type.id() == AnchorReturnTypeId::All) leading = {batches, microBatches};
  if (type.id() == AnchorReturnTypeId::EveryN) leading = {batches / type.rp(), microBatches};
  leading.push_back(replicasOf(ir));
  return stacked(leading, ir.getTensor(id)->info);
}

poplar::program::Program Streams::feed(poplar::Graph& graph, Value input,
                                       const poplar::Tensor& tensor) {
  inputs_.push_back(input);
  inputBuffers_[input->id] = inputBufferInfo(ir_, input->id);
  const auto stream = graph.addHostToDeviceFIFO(
      inputHandle(input), tensor.elementType(), input.size(),
      isBroadcast(ir_, input->id) ? poplar::ReplicatedStreamMode::BROADCAST
                                  : poplar::ReplicatedStreamMode::REPLICATE);
  return poplar::program::Copy(stream, tensor, false, input->id);
}

poplar::program::Program Streams::drain(poplar::Graph& graph, Value anchor,
                                        const poplar::Tensor& tensor) {
  anchors_.push_back({anchor});
  anchorBuffers_[anchor->id] = anchorBufferInfo(ir_, anchor->id);
  const auto stream =
      graph.addDeviceToHostFIFO(anchorHandle(anchor), tensor.elementType(), anchor.size());
  return poplar::program::Copy(tensor, stream, false, anchor->id);
}

void Streams::connect(poplar::Engine& engine) {
  for (const Value input : inputs_) {
    engine.connectStreamToCallback(inputHandle(input), [this, input](void* p) { fetch(input, p); });
  }
  for (Anchor& anchor : anchors_) {
    engine.connectStreamToCallback(anchorHandle(anchor.tensor),
                                   [this, &anchor](void* p) { deliver(anchor, p); });
  }
}

void Streams::run(poplar::Engine& engine, popart::IStepIO& stepIO) {
  stepIO.beginRun(inputBuffers_, anchorBuffers_);
  for (Anchor& anchor : anchors_) anchor.seen = 0;
  stepIO_ = &stepIO;
  try {
    engine.run();
  } catch (const poplar::application_runtime_error& error) {
    // Such as an index out of range: a mistake in the model or its data, and not in using Poplar.
    throw popart::runtime_error(error.what());
  }
}

void Streams::fetch(Value input, void* destination) {
  const popart::ConstVoidData buffer = stepIO_->in(input->id, input.size(), false);
  requireFits(input, buffer);
  copyElements(input->id, input.size(), buffer.data, buffer.info.dataType(), destination,
               input.type());
  stepIO_->inComplete(input->id, input.size());
}

void Streams::deliver(Anchor& anchor, const void* source) {
  const bool returned = isReturned(anchor);
  ++anchor.seen;
  if (!returned) return;
  const Value tensor = anchor.tensor;
  const popart::MutableVoidData buffer = stepIO_->out(tensor->id, tensor.size());
  requireFits(tensor, buffer);
  copyElements(tensor->id, tensor.size(), source, tensor.type(), buffer.data,
               buffer.info.dataType());
  stepIO_->outComplete(tensor->id);
}

bool Streams::isReturned(const Anchor& anchor) const {
  const popart::AnchorReturnType& type = ir_.getDataFlow().art(anchor.tensor->id);
  const std::int64_t microBatches = ir_.getSessionOptions().getAccumulationFactor();
  const std::int64_t microBatch = anchor.seen / replicasOf(ir_);
  switch (type.id()) {
    case AnchorReturnTypeId::Final:
      return microBatch + 1 == ir_.getDataFlow().batchesPerStep() * microBatches;
    case AnchorReturnTypeId::EveryN: return (microBatch / microBatches + 1) % type.rp() == 0;
    default: return true;
  }
}

}  // namespace abele
