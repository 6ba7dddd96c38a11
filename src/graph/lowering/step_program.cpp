#include "graph/lowering/step_program.hpp"

#include "graph/ir/schedule.hpp"
#include "graph/ir/stages.hpp"
#include "graph/lowering/pipeline.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Zero.hpp"

namespace abele {
namespace {

using popart::PipelineStage;
using poplar::program::Repeat;
using poplar::program::Sequence;

class StepProgram {
 public:
  StepProgram(const popart::Ir& ir, poplar::Graph& graph, GraphLowering& lowering, Streams& streams)
      : ir_(ir),
        graph_(graph),
        lowering_(lowering),
        streams_(streams),
        order_(schedule(ir.getMainGraph())),
        pipeline_(ir, graph, lowering) {}

  Sequence build() {
    for (PipelineStage stage = 0; stage < pipeline_.stageCount(); ++stage) lowerStage(stage);
    Sequence afterBatch;
    for (const Op* op : order_) {
      if (!runsEachMicroBatch(op)) lower(*op, afterBatch);
    }

    const std::int64_t batches = ir_.getDataFlow().batchesPerStep();
    // Unless something has to wait for the end of a batch, a pipeline stays full through the run.
    if (!ir_.getSessionOptions().enableGradientAccumulation && afterBatch.isEmpty()) {
      return {beforeRun_, pipeline_.loop(batches), afterRun_};
    }
    const Sequence batch{pipeline_.loop(ir_.getSessionOptions().getAccumulationFactor()),
                         afterBatch};
    return {beforeRun_, Repeat(batches, batch), afterRun_};
  }

 private:
  void lowerStage(PipelineStage stage) {
    const popart::Tensors& tensors = ir_.getMainGraphTensors();
    Sequence program;
    Values made;
    for (const Value input : tensors.getOfType(TensorType::Stream)) {
      if (stageOf(input) != stage) continue;
      feed(input, program);
      made.push_back(input);
    }
    for (const Op* op : order_) {
      if (!runsEachMicroBatch(op) || stageOf(*op) != stage) continue;
      pipeline_.restoreInputs(*op, program);
      lower(*op, program);
      made.insert(made.end(), op->output->slots.begin(), op->output->slots.end());
    }
    for (const TensorId& id : ir_.getDataFlow().anchors()) {
      const Value anchor = tensors.get(id);
      if (!anchor->hasProducer() && stageOf(anchor) == stage) drain(anchor, program);
    }
    pipeline_.endStage(stage, program, made);
  }

  void lower(const Op& op, Sequence& program) {
    lowering_.lower(op, program);
    // At once, before an update can change the weight that it may be a view of.
    for (const Value output : op.output->slots) {
      if (ir_.isAnchored(output->id)) drain(output, program);
    }
  }

  void feed(Value input, Sequence& program) {
    if (input->getConsumers().empty() && !ir_.isAnchored(input->id)) return;
    const Axes order = preferredOrder(input).value_or(axisRange(0, input.rank()));
    const poplar::Tensor tensor =
        addVariable(graph_, input.type(), input.shape(), order, input->id);
    lowering_.bind(input, tensor);
    program.add(streams_.feed(graph_, input, tensor));
  }

  void drain(Value anchor, Sequence& program) {
    const poplar::Tensor tensor = lowering_.tensorFor(anchor);
    if (ir_.getDataFlow().art(anchor->id).id() != popart::AnchorReturnTypeId::Sum) {
      program.add(streams_.drain(graph_, anchor, tensor));
      return;
    }
    const poplar::Tensor sum = addVariable(graph_, anchor.type(), anchor.shape(),
                                           viewOf(tensor).memoryOrder(), anchor->id);
    popops::zero(graph_, sum, beforeRun_, anchor->id);
    popops::addInPlace(graph_, sum, tensor, program, anchor->id);
    afterRun_.add(streams_.drain(graph_, anchor, sum));
  }

  const popart::Ir& ir_;
  poplar::Graph& graph_;
  GraphLowering& lowering_;
  Streams& streams_;
  std::vector<Op*> order_;
  Pipeline pipeline_;
  Sequence beforeRun_;
  Sequence afterRun_;
};

}  // namespace

Sequence stepProgram(const popart::Ir& ir, poplar::Graph& graph, GraphLowering& lowering,
                     Streams& streams) {
  return StepProgram(ir, graph, lowering, streams).build();
}

}  // namespace abele
