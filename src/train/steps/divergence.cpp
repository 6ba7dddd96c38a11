#include "train/steps/divergence.hpp"

#include <algorithm>

#include <map>
#include <set>

#include "core/error.hpp"

#include "popart/tensornames.hpp"

namespace abele::train {
namespace {

using popart::Tensor;
using popart::TensorId;

/// The loss, the floats that nodes make, and perhaps their gradients: those that a step computes.
std::vector<TensorId> tensorsToWatch(const StepGraph& step, const ModelGraph& model,
                                     bool backward) {
  const std::string_view gradient = popart::reservedGradientPrefix();
  std::vector<TensorId> names;
  for (const Value tensor : step.ir->getMainGraphTensors().getAll()) {
    if (!tensor->hasProducer() || !isFloat(tensor.type()) || Graph::isAnonymous(tensor.get()))
      continue;
    const TensorId& id = tensor->id;
    if (id == step.outputs.front() ||
        model.find(backward && id.starts_with(gradient) ? id.substr(gradient.size()) : id))
      names.push_back(id);
  }
  return names;
}

std::vector<TensorId> resultsOfNodes(const Network& network) {
  std::vector<TensorId> names;
  for (const ModelOp* op : network.model().graph.ops()) {
    for (const Value result : op->output->tensors()) {
      if (network.dependsOn(result)) names.push_back(result->id);
    }
  }
  return names;
}

/// Looks at each anchor as it arrives, and keeps none, so that a step needs little more memory.
class Watch : public popart::IStepIO {
 public:
  Watch(CompiledStep& step, const data::Batch& batch, const Arrays& inputs, bool backward)
      : step_(step), ir_(*step.graph().ir), batch_(batch), inputs_(inputs), backward_(backward) {}

  popart::ConstVoidData in(const TensorId& id, std::int64_t /*count*/, bool /*prefetch*/) override {
    const Array& all = inputs_.at(id);
    const std::int64_t rows = all.shape().front() / batch_.microBatches;
    const std::int64_t begin = rows * fed_[id]++;
    const Array part = all.rows(begin, begin + rows);
    seen_[id] = finitenessOf(part);
    return {part.bytes(), ir_.getTensor(id)->info};
  }
  void inComplete(const TensorId& /*id*/, std::int64_t /*count*/) override {}

  popart::MutableVoidData out(const TensorId& id, std::int64_t /*count*/) override {
    const popart::TensorInfo info = ir_.getTensor(id)->info;
    arriving_ = Array(info.dataType(), info.shape());
    return {arriving_.bytes(), info};
  }

  void outComplete(const TensorId& id) override {
    const Finiteness finiteness = seen_[id] = finitenessOf(arriving_);
    const bool isLoss = id == step_.graph().outputs.front();
    const bool counts = isLoss || id.starts_with(popart::reservedGradientPrefix());
    // An infinity before the loss may be meant, as in a mask.
    if (finiteness == Finiteness::NaN || (counts && finiteness == Finiteness::Infinite)) {
      found_ = ir_.getTensor(id);
    }
    done_ = found_ != nullptr || (isLoss && !backward_ && ++losses_ == batch_.microBatches);
    if (done_) fail("the step has been seen");
  }

  bool done() const { return done_; }

  Culprit culprit() {
    if (found_ == nullptr) return {};
    const Tensor* origin = found_;
    while (const Tensor* earlier = oddSource(*origin)) origin = earlier;
    const std::string first =
        fmt::format("{} made the first {}", makerOf(*found_), kindOf(*found_));
    if (origin->hasProducer()) {
      if (origin == found_) return {first};
      if (seen_.at(found_->id) != Finiteness::NaN) {
        return {fmt::format("{} made the first infinity", makerOf(*origin))};
      }
      return {fmt::format("{}, from an infinity that {} made", first, makerOf(*origin))};
    }
    const bool isWeight = !inputs_.contains(origin->id);
    return {
        fmt::format("{}, from {} in {}", first,
                    seen_.at(origin->id) == Finiteness::NaN ? "a NaN" : "an infinity",
                    isWeight ? fmt::format("the weight '{}'", origin->id) : placeIn(origin->id)),
        isWeight};
  }

 private:
  /// Names the first sample for which the input is as bad as it was seen to be.
  std::string placeIn(const TensorId& input) const {
    const Array& all = inputs_.at(input);
    const std::int64_t rows = all.shape().front() / batch_.size;
    for (std::int64_t i = 0; i < std::ssize(batch_.samples); ++i) {
      if (finitenessOf(all.rows(i * rows, (i + 1) * rows)) != seen_.at(input)) continue;
      return fmt::format("the input '{}' of sample {}", input, batch_.samples[i]);
    }
    return fmt::format("the input '{}'", input);
  }

  std::string_view kindOf(const Tensor& tensor) const {
    return seen_.at(tensor.id) == Finiteness::NaN ? "NaN" : "infinity";
  }

  static std::string makerOf(const Tensor& tensor) { return tensor.getProducer()->settings.origin; }

  /// The worst of the watched tensors, inputs and weights that this one was computed from directly.
  const Tensor* oddSource(const Tensor& tensor) {
    const Tensor* worst = nullptr;
    std::set<const Tensor*> visited;
    for (std::vector pending = {&tensor}; !pending.empty();) {
      const Tensor* next = pending.back();
      pending.pop_back();
      if (!next->hasProducer()) continue;
      for (const Tensor* input : next->getProducer()->input->slots) {
        if (input == nullptr || !visited.insert(input).second) continue;
        if (input->tensorType() == popart::TensorType::Variable && !seen_.contains(input->id)) {
          seen_[input->id] = finitenessOf(step_.executable().holderOf(input->id).read(input->id));
        }
        const auto known = seen_.find(input->id);
        if (known == seen_.end()) {
          pending.push_back(input);
        } else if (known->second > (worst != nullptr ? seen_.at(worst->id) : Finiteness::Finite)) {
          worst = input;
        }
      }
    }
    return worst;
  }

  CompiledStep& step_;
  const popart::Ir& ir_;
  const data::Batch& batch_;
  const Arrays& inputs_;
  bool backward_;
  std::map<TensorId, std::int64_t> fed_;
  std::int64_t losses_ = 0;
  Array arriving_;
  std::map<TensorId, Finiteness> seen_;
  const Tensor* found_ = nullptr;
  bool done_ = false;
};

}  // namespace

Culprit findCulprit(Steps& steps, StepRequest request, const data::Batch& batch,
                    const Arrays& inputs, bool backward) {
  request.runsAlone = true;
  // Mixed precision would pass 16-bit twins from node to node, and drop the tensors with names.
  if (steps.options().precision != DataType::FLOAT) request.kept = resultsOfNodes(request.network);
  StepGraph graph = steps.graphOf(request);
  graph.ir->setDataFlow({1, tensorsToWatch(graph, request.network.model().graph, backward)});
  const std::unique_ptr<CompiledStep> step = steps.compile(std::move(graph));
  Watch watch(*step, batch, inputs, backward);
  try {
    step->run(watch);
  } catch (const Error&) {
    if (!watch.done()) throw;
  }
  return watch.culprit();
}

}  // namespace abele::train
