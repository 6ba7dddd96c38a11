#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "abele/trainer.hpp"
#include "train/steps/compiled_step.hpp"
#include "train/steps/network.hpp"

namespace abele::train {

/// How many steps stay compiled under a memory budget, which must count each.
inline constexpr std::size_t mostStepsInBudget = 16;

/// Into how many micro-batches these options divide one rank's part of a batch of training.
inline std::int64_t microBatchCount(const TrainerOptions& options) {
  return options.accumulation.value_or(1) * options.replicas;
}

TensorTypes typesOf(const Arrays& inputs, std::int64_t microBatches = 1);

/// What a step is to compute.
struct StepRequest {
  const Network& network;
  /// Of one micro-batch.
  TensorTypes inputs;
  std::int64_t microBatches = 1;
  /// If there is one, it turns the network's outputs into the step's. The first of those is the
  /// loss, which a network in training mode is to lower.
  std::function<Values(const Values&)> loss = nullptr;
  /// With the inputs' types, it must settle the loss's form.
  std::string lossKey = {};
  /// If present, the step gives the loss's gradients instead: for these tensors, or if there are
  /// none, for each trained weight that has one.
  std::optional<std::vector<std::string>> gradients = std::nullopt;
  /// With no replicas, no pipeline and no other ranks.
  bool runsAlone = false;
  /// Then folding and packing its weights would only cost time, and a copy of them.
  bool runsOnce = false;
  /// Tensors that the transforms must keep, although they may not be among the outputs.
  std::vector<std::string> kept = {};
};

/// The one cache of compiled steps. They work on one set of Parameters, and since they never run at
/// once, in one arena. They share what is worked out from the weights, too. The steps that were
/// used last are kept, as far as they add little to that memory.
class Steps {
 public:
  Steps(Parameters& parameters, TrainerOptions options);
  /// Timed steps, in the same arena, that change only the `parameters` given here.
  Steps timedOn(Parameters& parameters) const;

  /// Compiles it unless the cache has it. Valid until the next call of a member that is not const.
  CompiledStep& step(const StepRequest& request);
  /// The two halves of compiling, past the cache.
  StepGraph graphOf(const StepRequest& request) const;
  std::unique_ptr<CompiledStep> compile(StepGraph graph);

  /// Until this is called all weights are constants, which makes inference faster.
  void beginTraining();
  /// Forgets the steps, which may have a weight compiled in.
  void clear();
  bool trains() const { return trains_; }
  /// Of the step that was used last.
  bool isMidUpdate() const { return !cache_.empty() && cache_.front().step->isMidUpdate(); }

  Parameters& parameters() const { return parameters_; }
  /// All that a step of training leaves for the next. Empty until one has been compiled.
  const std::vector<std::string>& state() const { return state_; }
  const TrainerOptions& options() const { return options_; }
  void divideAs(const TrainerOptions& options) {
    options_.accumulation = options.accumulation;
    options_.recompute = options.recompute;
  }
  /// For the steps to come. A schedule works it out from the peak, which is that of the options.
  void setLearningRate(double rate) { learningRate_ = rate; }
  void setPeakLearningRate(double rate) { options_.learningRate = rate; }
  const std::function<void()>& interruptCheck() const { return interruptCheck_; }
  /// `step` calls it first.
  void setInterruptCheck(std::function<void()> check) { interruptCheck_ = std::move(check); }

 private:
  struct Key {
    Network::Key network;
    TensorTypes inputs;
    std::int64_t microBatches;
    bool hasLoss;
    std::string lossKey;
    std::optional<std::vector<std::string>> gradients;
    std::optional<std::int64_t> accumulation;
    bool recompute;
    bool runsAlone;

    bool operator==(const Key&) const = default;
  };

  struct Cached {
    Key key;
    std::unique_ptr<CompiledStep> step;
    double learningRate;
    Holdings holdings;
  };

  popart::SessionOptions sessionOptions(const StepRequest& request, bool updates) const;
  Array constantOf(const std::string& weight, DataType type) const;
  std::list<Cached>::iterator firstToEvict();
  void evictFrom(std::list<Cached>::iterator first);

  Parameters& parameters_;
  TrainerOptions options_;
  std::shared_ptr<runtime::Arena> arena_;
  mutable DerivedConstants derived_;
  double learningRate_;
  bool isTimed_ = false;
  bool trains_ = false;
  std::function<void()> interruptCheck_;
  std::vector<std::string> state_;
  /// The most recently used comes first.
  std::list<Cached> cache_;
};

}  // namespace abele::train
