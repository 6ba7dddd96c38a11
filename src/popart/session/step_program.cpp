#include "popart/session/step_program.hpp"

#include "popart/ir/schedule.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Zero.hpp"

namespace abele {
namespace {

using poplar::program::Repeat;
using poplar::program::Sequence;

class StepProgram {
 public:
  StepProgram(const popart::Ir& ir, poplar::Graph& graph, GraphLowering& lowering, Streams& streams)
      : ir_(ir), graph_(graph), lowering_(lowering), streams_(streams) {}

  Sequence build() {
    const popart::Tensors& tensors = ir_.getMainGraphTensors();
    for (const Value input : tensors.getOfType(TensorType::Stream)) feed(input);
    for (const Op* op : schedule(ir_.getMainGraph())) {
      const bool normal = op->settings.executionContext == popart::ExecutionContext::Normal;
      lowering_.lower(*op, normal ? microBatch_ : afterBatch_);
      // At once, before an update can change the weight that it may be a view of.
      for (const Value output : op->output->slots) {
        if (ir_.isAnchored(output->id)) drain(output);
      }
    }
    for (const TensorId& id : ir_.getDataFlow().anchors()) {
      if (!tensors.get(id)->hasProducer()) drain(tensors.get(id));
    }

    const Sequence batch{Repeat(ir_.getSessionOptions().getAccumulationFactor(), microBatch_),
                         afterBatch_};
    return {beforeRun_, Repeat(ir_.getDataFlow().batchesPerStep(), batch), afterRun_};
  }

 private:
  void feed(Value input) {
    if (input->getConsumers().empty() && !ir_.isAnchored(input->id)) return;
    const Axes order = preferredOrder(input).value_or(axisRange(0, input.rank()));
    const poplar::Tensor tensor =
        addVariable(graph_, input.type(), input.shape(), order, input->id);
    lowering_.bind(input, tensor);
    microBatch_.add(streams_.feed(graph_, input, tensor));
  }

  void drain(Value anchor) {
    const poplar::Tensor tensor = lowering_.tensorFor(anchor);
    if (ir_.getDataFlow().art(anchor->id).id() != popart::AnchorReturnTypeId::Sum) {
      microBatch_.add(streams_.drain(graph_, anchor, tensor));
      return;
    }
    const poplar::Tensor sum = addVariable(graph_, anchor.type(), anchor.shape(),
                                           viewOf(tensor).memoryOrder(), anchor->id);
    popops::zero(graph_, sum, beforeRun_, anchor->id);
    popops::addInPlace(graph_, sum, tensor, microBatch_, anchor->id);
    afterRun_.add(streams_.drain(graph_, anchor, sum));
  }

  const popart::Ir& ir_;
  poplar::Graph& graph_;
  GraphLowering& lowering_;
  Streams& streams_;
  Sequence beforeRun_;
  Sequence microBatch_;
  Sequence afterBatch_;
  Sequence afterRun_;
};

}  // namespace

Sequence stepProgram(const popart::Ir& ir, poplar::Graph& graph, GraphLowering& lowering,
                     Streams& streams) {
  return StepProgram(ir, graph, lowering, streams).build();
}

}  // namespace abele
