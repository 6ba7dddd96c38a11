#include "abele/trainer.hpp"

#include <limits>
#include <map>
#include <ostream>
#include <set>

#include "abele/ranks.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/shape.hpp"
#include "data/conversion.hpp"
#include "data/predictions.hpp"
#include "data/preprocessor.hpp"
#include "graph/ir/inline_calls.hpp"
#include "graph/onnx/saving.hpp"
#include "train/divergence.hpp"
#include "train/final_nodes.hpp"
#include "train/gradients.hpp"
#include "train/inference.hpp"
#include "train/losses.hpp"
#include "train/memory_budget.hpp"
#include "train/model_edits.hpp"
#include "train/optimizer.hpp"
#include "train/passes.hpp"
#include "train/report/report.hpp"
#include "train/run/agreement.hpp"
#include "train/run/run.hpp"
#include "train/weights.hpp"

namespace abele {
namespace {

using train::LossPass;
using train::Mode;
using train::Network;

/// A pipeline of S stages needs 2S - 1 micro-batches to fill, and idles less with more of them.
TrainerOptions withMicroBatches(TrainerOptions options) {
  const auto requireCount = [](std::string_view what, std::int64_t count) {
    require(1 <= count && count <= 1 << 15, "the number of {} must be from 1 to 32768, and is {}",
            what, count);
  };
  requireCount("pipeline stages", options.pipelineStages);
  requireCount("replicas", options.replicas);
  requireCount("micro-batches to accumulate", options.accumulation.value_or(1));
  const std::int64_t ranks = rankCount();
  const std::int64_t stages = options.pipelineStages;
  const std::int64_t least = 2 * stages - 1;
  if (!options.accumulation && stages > 1) {
    const std::int64_t batch = options.batchSize.value_or(train::defaultBatchSize);
    std::int64_t count = 4 * stages;
    while (count > least && batch % (count * options.replicas * ranks) != 0) --count;
    options.accumulation = count;
  }
  require(options.accumulation.value_or(1) >= least,
          "a pipeline of {} stages must accumulate at least {} micro-batches, and not {}", stages,
          least, options.accumulation.value_or(1));
  return options;
}

TrainerOptions checked(TrainerOptions options, const OnnxModel& model) {
  options.loss = train::chosenLoss(model, options);
  train::checkOptimizer(options);
  require(options.batchSize.value_or(1) >= 1, "the batch size must be at least 1, and is {}",
          options.batchSize.value_or(1));
  require(options.threads.value_or(1) >= 1, "the number of threads must be at least 1, and is {}",
          options.threads.value_or(1));
  require(options.memoryBudget.value_or(1) >= 1, "the memory budget must be positive, and is {}",
          options.memoryBudget.value_or(1));
  return withMicroBatches(std::move(options));
}

/// For work that is not a run, which can say more.
template <class Work>
auto reportingDivergence(const Work& work) {
  try {
    return work();
  } catch (const train::Diverged& diverged) {
    fail<Divergence>("training diverged: {}; {}", diverged.what(), train::divergenceAdvice);
  }
}

Arrays cloned(Arrays arrays) {
  for (auto& [name, array] : arrays) array = array.clone();
  return arrays;
}

}  // namespace

class Trainer::State {
 public:
  State(OnnxModel given, bool accumulationIsGiven, TrainerOptions chosen)
      : givenModel(std::move(given)),
        options(checked(std::move(chosen), givenModel)),
        choice(train::chooseWeights(givenModel, options)),
        sessions(train::weightsOf(model), choice.frozen, options),
        freedom_{.accumulate = !accumulationIsGiven, .recompute = true} {
    // Small micro-batches can ruin such a model, so their number is not ours to choose.
    require(
        options.pipelineStages <= 1 || accumulationIsGiven || !train::usesBatchStatistics(model),
        "in a pipeline the model's batch norm would take its statistics from micro-batches; say "
        "how many to accumulate, and choose a batch that leaves enough samples in each");
  }

  LossPass lossPass(Mode mode, const Dataset& given, std::optional<std::int64_t> batchSize) {
    TrainerOptions passOptions = sessions.options();
    passOptions.batchSize = batchSize;
    Network& network = lossNetwork(mode);
    const Dataset data = mode == Mode::Training ? preprocessor.learnFrom(given)
                                                : preprocessor.inputsAndLabels(given);
    return {sessions, network.specialisedFor(data), data, passOptions};
  }

  /// A choice stays, since the steps that are compiled follow it.
  void fitToBudget(const train::Workload& workload) {
    const bool changedStatistics = fit && fit->plan.changesBatchStatistics;
    fit = train::fitToBudget(workload, fit ? train::Freedom{} : freedom_);
    fit->plan.changesBatchStatistics |= changedStatistics;
  }

  std::optional<std::int64_t> inferenceBatchSize() const {
    return fit ? fit->plan.microBatchSize : options.batchSize;
  }

  /// The model to save, with weights that are out of date, and what gives their values now.
  std::pair<OnnxModel, CurrentValue> result() const {
    const auto current = [this, read = sessions.weightReader()](const OnnxInitializer& weight) {
      return isFloat(weight.value.type()) ? choice.adapters.merged(weight.name, read)
                                          : weight.value;
    };
    const OnnxModel saved = train::inInferenceMode(choice.adapters.removedFrom(model));
    return {data::withPreprocessing(saved, preprocessor.record()), current};
  }

  Network& predictionNetwork(const std::vector<std::string>& outputs) {
    return predictionNetworks_.try_emplace(outputs, model, outputs, Mode::Inference).first->second;
  }

  Arrays gradients(const Dataset& given, const std::vector<std::string>& tensors) {
    const Dataset batch = preprocessor.inputsAndLabels(given);
    return gradients_.of(tensors, lossNetwork(Mode::Inference).specialisedFor(batch),
                         sessions.weights(), batch);
  }

  const OnnxModel givenModel;
  const TrainerOptions options;
  const train::ChosenWeights choice;
  const OnnxModel& model = choice.model;
  data::Preprocessor preprocessor{model,
                                  {options.loss, options.output, options.classes.has_value()}};
  train::Sessions sessions;
  train::Agreement agreement{model, sessions};
  train::PastRuns past;
  std::optional<train::Fit> fit;

  Network& lossNetwork(Mode mode) {
    if (!lossNetworks_.contains(mode)) {
      Network network = train::networkForLoss(model, options, mode);
      if (mode == Mode::Training) choice.requireTrainedIn(network.model());
      lossNetworks_.emplace(mode, std::move(network));
    }
    return lossNetworks_.at(mode);
  }

 private:
  train::Freedom freedom_;
  std::map<Mode, Network> lossNetworks_;
  std::map<std::vector<std::string>, Network> predictionNetworks_;
  train::Gradients gradients_{model, choice.trained, options};
};

Trainer::Trainer(OnnxModel model, TrainerOptions options)
    : state_(std::make_unique<State>(std::move(model), options.accumulation.has_value(),
                                     std::move(options))) {}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

std::vector<Progress> Trainer::train(const Dataset& data, int epochs,
                                     const std::optional<Dataset>& validation,
                                     const Observer& observer) {
  return train(data, RunOptions{.epochs = epochs}, validation, observer);
}

std::vector<Progress> Trainer::train(const Dataset& data, const RunOptions& run,
                                     const std::optional<Dataset>& validation,
                                     const Observer& observer) {
  train::checkRunOptions(run, validation.has_value());
  const TrainerOptions& options = state_->options;
  LossPass training = state_->lossPass(Mode::Training, data, options.batchSize);
  std::optional<LossPass> validating;
  if (validation) {
    validating.emplace(state_->lossPass(Mode::Inference, *validation, options.batchSize));
  }
  if (options.memoryBudget) {
    state_->fitToBudget({state_->givenModel, state_->choice, state_->sessions, training,
                         validating ? &*validating : nullptr, data, validation, run.keepBest});
  }
  state_->agreement.check("starting to train", training, data.contents().options, run,
                          validating ? &*validating : nullptr);
  training.compile();
  if (validating) validating->compile();
  train::carryOut({.model = state_->model,
                   .dataOptions = data.contents().options,
                   .sessions = state_->sessions,
                   .training = training,
                   .validation = validating ? &*validating : nullptr,
                   .options = run,
                   .observer = observer},
                  state_->past);
  return state_->past.history.epochs;
}

std::optional<MemoryPlan> Trainer::memoryPlan() const {
  return state_->fit ? std::optional(state_->fit->plan) : std::nullopt;
}

Metrics Trainer::trainBatch(const Dataset& batch) {
  require(!state_->options.memoryBudget,
          "a memory budget is planned for a whole data set, and not for batches as they come");
  constexpr std::int64_t everything = std::numeric_limits<std::int64_t>::max();
  const LossPass pass = state_->lossPass(Mode::Training, batch, everything);
  state_->agreement.check("training on one batch", pass);
  state_->sessions.setLearningRate(state_->options.learningRate);
  return reportingDivergence([&] { return pass.runInOrder(); });
}

Metrics Trainer::evaluate(const Dataset& data) {
  const LossPass pass = state_->lossPass(Mode::Inference, data, state_->inferenceBatchSize());
  state_->agreement.check("starting to evaluate", pass);
  return pass.runInOrder();
}

Arrays Trainer::predict(const Dataset& data, const std::vector<std::string>& outputs) {
  const std::vector<std::string> names = outputs.empty() ? outputNames(state_->model) : outputs;
  const std::set<std::string> distinct(names.begin(), names.end());
  Network& network = state_->predictionNetwork({distinct.begin(), distinct.end()});
  const Dataset inputs = state_->preprocessor.inputs(data);
  return train::predict(state_->sessions, network.specialisedFor(inputs), inputs,
                        state_->inferenceBatchSize());
}

void Trainer::savePredictions(const Dataset& data, const std::string& path,
                              const std::string& output) {
  if (rank() != 0) return;
  const std::vector<std::string> names =
      output.empty() ? outputNames(state_->model) : std::vector{output};
  require(names.size() == 1, "a table shows one output, and the model has {}: {}; select one",
          names.size(), names);
  OnnxGraph graph = state_->model.graph;
  const OnnxNode* last = train::sourceOf(names.front(), graph);
  const data::Output kind{names.front(),
                          std::ranges::count(outputNames(state_->model), names.front()) > 0,
                          last != nullptr && (last->type == "Softmax" || last->type == "Sigmoid")};
  const std::string text = data::predictionTable(data, predict(data, names).at(names.front()), kind,
                                                 state_->preprocessor.record());
  writeFileAtomically(path, [&](std::ostream& stream) { stream << text; });
}

Arrays Trainer::inputsFor(const Dataset& data) const {
  const data::Samples samples(state_->preprocessor.inputs(data), state_->model.graph.fedInputs());
  return samples.gather({axisRange(0, samples.count), samples.count});
}

std::vector<std::string> Trainer::classNames() const {
  return state_->preprocessor.record().classes;
}

Arrays Trainer::gradients(const Dataset& batch, const std::vector<std::string>& tensors) {
  return state_->gradients(batch, tensors);
}

Profile Trainer::profile(const Dataset& data) {
  state_->sessions.releaseTemporaries();
  train::Sessions timed(state_->sessions.weights(), state_->choice.frozen,
                        state_->sessions.options(),
                        /*timed=*/true);
  const Dataset prepared = data::Preprocessor(state_->preprocessor).learnFrom(data);
  return LossPass(timed, state_->lossNetwork(Mode::Training).specialisedFor(prepared), prepared,
                  timed.options())
      .profile();
}

Profile Trainer::profilePrediction(const Dataset& data) {
  train::Sessions timed(state_->sessions.weights(), state_->choice.frozen, state_->options,
                        /*timed=*/true);
  Network& network = state_->predictionNetwork(outputNames(state_->model));
  const Dataset inputs = state_->preprocessor.inputs(data);
  return train::profilePrediction(timed, network.specialisedFor(inputs), inputs,
                                  state_->options.batchSize);
}

Arrays Trainer::weights() const { return cloned(state_->sessions.weights()); }

void Trainer::setWeights(const Arrays& weights) {
  const Arrays known = train::weightsOf(state_->model);
  Arrays converted;
  for (const auto& [name, value] : weights) {
    require(known.contains(name), "the model has no weight named '{}'", name);
    const Array& weight = known.at(name);
    require(value && value.shape() == weight.shape(),
            "the weight '{}' has the shape {}, and its new value has {}", name, weight.shape(),
            value.shape());
    data::requireConvertible(value, weight.type(), fmt::format("the new value of '{}'", name));
    converted[name] = value.as(weight.type());
  }
  state_->sessions.setWeights(cloned(converted));
  state_->agreement.weightsWereSet();
}

OnnxModel Trainer::model() const {
  auto [model, current] = state_->result();
  for (OnnxInitializer& weight : model.graph.initializers) {
    if (isFloat(weight.value.type())) weight.value = current(weight).clone();
  }
  return model;
}

void Trainer::save(const std::string& path) const {
  reportingDivergence([&] { state_->sessions.requireFiniteWeights(); });
  if (rank() != 0) return;
  const auto [model, current] = state_->result();
  saveWithValues(model, current, path);
}

void Trainer::saveReport(const std::string& path, const Dataset& data,
                         const std::optional<Dataset>& validation) {
  require(!state_->past.settings.empty(), "there is nothing to report on before a call of train");
  if (rank() != 0) return;
  requireWritable(path);
  train::Report report{state_->past, data.description()};
  if (state_->past.failure.empty()) {
    const Dataset& measured = validation ? *validation : data;
    report.confusion =
        state_->lossPass(Mode::Inference, measured, state_->inferenceBatchSize()).confusion();
    report.confusionData = fmt::format(
        "the {} samples of {}", validation ? "validation" : "training", measured.description());
    report.classNames = classNames();
    const std::optional<train::Fit>& fit = state_->fit;
    report.isOverBudget =
        fit && fit->plan.peakBytes + fit->profileBytes > *state_->options.memoryBudget;
    if (!report.isOverBudget) report.profile = profile(data);
  }
  writeFileAtomically(path, [&](std::ostream& file) { file << toHtml(report); });
}

void Trainer::setInterruptCheck(std::function<void()> check) {
  state_->sessions.setInterruptCheck(std::move(check));
}

}  // namespace abele
