// All that a Trainer asks of PopART.

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "abele/trainer.hpp"
#include "train/network.hpp"
#include "train/step.hpp"

namespace popart {
class DeviceInfo;
class InputShapeInfo;
class Session;
struct SessionOptions;
}  // namespace popart

namespace abele::train {

std::shared_ptr<popart::DeviceInfo> cpuDevice();
popart::InputShapeInfo shapeInfo(const TensorTypes& inputs);

/// The types of `tensors`, without compiling any kernel.
TensorTypes inferTypes(const OnnxModel& model, const TensorTypes& inputs,
                       const std::vector<std::string>& tensors);

TensorTypes microBatchTypes(const Arrays& inputs, std::int64_t microBatches);

/// Into how many micro-batches these options divide one rank's part of a batch of training.
inline std::int64_t microBatchCount(const TrainerOptions& options) {
  return options.accumulation.value_or(1) * options.replicas;
}

/// A model's weights, and the steps that are compiled over them. The first training step keeps the
/// weights on the device, and all later steps use them there.
class Sessions {
 public:
  /// The `frozen` weights are compiled in as constants.
  Sessions(Arrays weights, std::set<std::string> frozen, TrainerOptions options, bool timed = false)
      : weights_(std::move(weights)),
        frozen_(std::move(frozen)),
        options_(std::move(options)),
        timed_(timed),
        learningRate_(options_.learningRate) {}

  /// Compiles `makeModel()`, unless this network has a step for such inputs already. In training
  /// mode the step minimises the model's first output. Valid until the next call of a member.
  const Step& step(const Network& network, const Arrays& inputs, std::int64_t microBatches,
                   const std::function<OnnxModel()>& makeModel);
  /// The same, from the types of one micro-batch.
  const Step& step(const Network& network, const TensorTypes& inputs, std::int64_t microBatches,
                   const std::function<OnnxModel()>& makeModel);
  /// The session of such a step while training goes on. It is not prepared.
  std::unique_ptr<popart::Session> draft(const OnnxModel& model, const TensorTypes& inputs,
                                         std::int64_t microBatches, Mode mode) const;

  /// A step over the same weights that also returns these tensors, and runs its
  /// micro-batches in turn. It is not yet prepared.
  std::unique_ptr<popart::Session> probe(const OnnxModel& model, const Arrays& inputs,
                                         std::int64_t microBatches, Mode mode,
                                         const std::vector<std::string>& anchors) const;

  const TrainerOptions& options() const { return options_; }
  /// For the steps that are yet to be compiled.
  void divideAs(const TrainerOptions& options) {
    options_.accumulation = options.accumulation;
    options_.recompute = options.recompute;
  }
  /// With a memory budget or many steps, only the step that was last asked for holds the memory of
  /// its temporaries. This gives that back too.
  void releaseTemporaries() const;
  void setLearningRate(double rate);
  /// `step` calls it first.
  void setInterruptCheck(std::function<void()> check) { interruptCheck_ = std::move(check); }

  // These are empty until a step of training has been compiled.

  /// All that such a step leaves for the next, and two parts of that.
  TensorTypes state() const;
  TensorTypes changingWeights() const;
  Arrays randomState() const;
  /// The one that the next step will use, if it is automatic.
  std::optional<double> lossScale() const;

  /// One tensor of the state.
  Array read(const std::string& name) const;
  void write(const std::string& name, const Array& value);
  /// Puts the state back to what it was before the first step.
  void rewind();

  /// Gives a weight's current value, which is a copy only if training changes it.
  std::function<Array(const std::string&)> weightReader() const;
  Arrays weights() const;
  /// Throws Diverged for a weight that was finite before training, and is no longer.
  void requireFiniteWeights() const;
  /// Each must have the type and shape of the weight that it replaces.
  void setWeights(const Arrays& weights);

 private:
  Step compile(const OnnxModel& model, const TensorTypes& inputs, std::int64_t microBatches,
               Mode mode);
  /// With the host's weights, of which the frozen ones are constants.
  OnnxModel withFrozen(OnnxModel model) const;
  std::unique_ptr<popart::Session> create(const OnnxModel& model, const TensorTypes& inputs,
                                          Mode mode, popart::SessionOptions options,
                                          const std::vector<std::string>& anchors) const;
  void dropInferenceSteps();

  /// Out of date wherever the keeper has the weight.
  Arrays weights_;
  std::set<std::string> frozen_;
  TrainerOptions options_;
  bool timed_;
  double learningRate_;
  std::function<void()> interruptCheck_;
  std::shared_ptr<popart::Session> keeper_;
  std::weak_ptr<popart::Session> latest_;
  std::map<std::tuple<const Network*, TensorTypes, std::int64_t>, Step> steps_;
};

}  // namespace abele::train
