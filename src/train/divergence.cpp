#include "train/divergence.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>

#include "core/error.hpp"
#include "popart/session.hpp"
#include "popart/tensornames.hpp"
#include "train/model_edits.hpp"

namespace abele::train {
namespace {

using popart::Tensor;
using popart::TensorId;

template <class T>
Finiteness finitenessOf(std::span<const T> values) {
  const auto odd = std::ranges::find_if(values, [](T x) { return !std::isfinite(x); });
  if (odd == values.end()) return Finiteness::Finite;
  const bool hasNaN = std::any_of(odd, values.end(), [](T x) { return std::isnan(x); });
  return hasNaN ? Finiteness::NaN : Finiteness::Infinite;
}

const TensorId& lossOf(const popart::Ir& ir) { return ir.getModel().graph.outputs.front().name; }

/// The loss, the floats that nodes read, and perhaps their gradients: those that a step computes.
std::vector<TensorId> tensorsToWatch(const popart::Ir& ir, bool backward) {
  std::set<TensorId> names = {lossOf(ir)};
  for (const OnnxNode& node : ir.getModel().graph.nodes) {
    for (const std::string& input : node.inputs) {
      names.insert(input);
      if (backward) names.insert(popart::getGradId(input));
    }
  }
  std::erase_if(names, [&](const TensorId& name) {
    const Tensor* tensor = ir.getMainGraphTensors().find(name);
    return tensor == nullptr || !tensor->hasProducer() || !isFloat(tensor->info.dataType());
  });
  return {names.begin(), names.end()};
}

/// Looks at each anchor as it arrives, and keeps none, so that a step needs little more memory.
class Watch : public popart::IStepIO {
 public:
  Watch(const popart::Session& session, const Batch& batch, const Arrays& inputs, bool backward)
      : session_(session), batch_(batch), inputs_(inputs), backward_(backward) {}

  popart::ConstVoidData in(const TensorId& id, std::int64_t /*count*/, bool /*prefetch*/) override {
    const Array& all = inputs_.at(id);
    const std::int64_t rows = all.shape().front() / batch_.microBatches;
    const std::int64_t begin = rows * fed_[id]++;
    const Array part = all.rows(begin, begin + rows);
    seen_[id] = train::finitenessOf(part);
    return {part.bytes(), session_.getInfo(id)};
  }
  void inComplete(const TensorId& /*id*/, std::int64_t /*count*/) override {}

  popart::MutableVoidData out(const TensorId& id, std::int64_t /*count*/) override {
    const popart::TensorInfo info = session_.getInfo(id);
    arriving_ = Array(info.dataType(), info.shape());
    return {arriving_.bytes(), info};
  }

  void outComplete(const TensorId& id) override {
    const Finiteness finiteness = seen_[id] = train::finitenessOf(arriving_);
    const bool isLoss = id == lossOf(session_.getIr());
    const bool counts = isLoss || id.starts_with(popart::reservedGradientPrefix());
    // An infinity before the loss may be meant, as in a mask.
    if (finiteness == Finiteness::NaN || (counts && finiteness == Finiteness::Infinite)) {
      found_ = session_.getIr().getTensor(id);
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
      if (train::finitenessOf(all.rows(i * rows, (i + 1) * rows)) != seen_.at(input)) continue;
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
          seen_[input->id] = train::finitenessOf(session_.readVariable(input->id));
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

  const popart::Session& session_;
  const Batch& batch_;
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

Finiteness finitenessOf(const Array& array) {
  if (!isFloat(array.type())) return Finiteness::Finite;
  const auto count = static_cast<std::size_t>(array.size());
  if (array.type() == DataType::DOUBLE) return finitenessOf<double>({array.data<double>(), count});
  return finitenessOf<float>({array.as(DataType::FLOAT).data<float>(), count});
}

Culprit findCulprit(const Sessions& sessions, const OnnxModel& model, const Batch& batch,
                    const Arrays& inputs, Replay replay) {
  const bool backward = replay == Replay::Backward;
  const auto probe = [&](const std::vector<TensorId>& anchors) {
    return sessions.probe(model, inputs, batch.microBatches,
                          replay == Replay::Inference ? Mode::Inference : Mode::Training, anchors);
  };
  // Which tensors a step computes is known only from a session.
  const std::vector<TensorId> watched =
      tensorsToWatch(probe(outputNames(model))->getIr(), backward);
  const auto session = probe(watched);
  session->prepareDevice();
  Watch watch(*session, batch, inputs, backward);
  try {
    session->run(watch);
  } catch (const Error&) {
    if (!watch.done()) throw;
  }
  return watch.culprit();
}

}  // namespace abele::train
