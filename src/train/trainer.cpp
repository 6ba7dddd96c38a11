#include "abele/trainer.hpp"

#include <cmath>
#include <filesystem>
#include <limits>
#include <map>
#include <ostream>
#include <set>

#include "abele/ranks.hpp"
#include "core/files.hpp"
#include "core/log.hpp"
#include "data/conversion.hpp"
#include "data/files_read.hpp"
#include "data/output_labels.hpp"
#include "data/predictions.hpp"
#include "data/preprocessor.hpp"
#include "data/splits.hpp"
#include "graph/onnx/names.hpp"
#include "graph/onnx/saving.hpp"

#include "train/options/checks.hpp"
#include "train/passes/inference.hpp"
#include "train/passes/memory_budget.hpp"
#include "train/passes/run_data.hpp"
#include "train/report/report.hpp"
#include "train/run/agreement.hpp"
#include "train/run/checkpoint.hpp"
#include "train/run/loop_checkpoint.hpp"
#include "train/run/rescue.hpp"
#include "train/run/run.hpp"
#include "train/run/run_files.hpp"
#include "train/steps/finiteness.hpp"
#include "train/weights/classifiers.hpp"

namespace abele {
namespace {

using train::LossPass;
using train::Mode;
using train::Network;
using train::Portion;

/// For work that is not a run, which can say more.
template <class Work>
auto reportingDivergence(const Work& work) {
  try {
    return work();
  } catch (const train::Diverged& diverged) {
    fail<Divergence>("training diverged: {}; {}", diverged.what(), train::divergenceAdvice);
  }
}

constexpr std::int64_t allSamples = std::numeric_limits<std::int64_t>::max();
constexpr const char* budgetNeedsWholeData =
    "a memory budget is planned for a whole data set, and not for batches as they come";

}  // namespace

class Trainer::State {
 public:
  /// What it takes to make the State anew.
  struct Recipe {
    OnnxModel model;
    TrainerOptions options;
    Arrays weightsSet;
  };

  State(Recipe given, train::WeightRules rules)
      : options(train::settled(given.options, given.model)),
        givenBytes(train::bytesOf(given.model)),
        files(filesOf(given.model)),
        learner(given.model, options, rules),
        recipe(std::move(given)),
        freedom_{.accumulate = !recipe->options.accumulation, .recompute = true} {
    // Small micro-batches can ruin such a model, so their number is not ours to choose.
    const auto usesStatistics = [&](const ModelOp* op) {
      return model.choice.usesBatchStatistics(*op);
    };
    require(
        options.pipelineStages <= 1 || !freedom_.accumulate ||
            std::ranges::none_of(model.graph.ops(), usesStatistics),
        "in a pipeline the model's batch norm would take its statistics from micro-batches; say "
        "how many to accumulate, and choose a batch that leaves enough samples in each");
  }

  std::unique_ptr<State> remadeFor(const train::RunChoices& choices) const {
    Recipe given = recipe.value();
    if (options.memoryBudget && freedom_.accumulate)
      given.options.accumulation = choices.accumulation;
    auto other = std::make_unique<State>(given, choices.rules);
    other->files = files;
    Arrays& weights = given.weightsSet;
    std::erase_if(weights,
                  [&](const auto& each) { return !other->model.parameters.contains(each.first); });
    other->learner.setWeights(weights);
    other->steps.setInterruptCheck(steps.interruptCheck());
    other->steps.setPeakLearningRate(steps.options().learningRate);
    return other;
  }

  LossPass lossPass(Mode mode, const Dataset& given, std::optional<std::int64_t> batchSize,
                    Portion portion = Portion::Whole) {
    data::addFilesOf(given, files);
    if (mode == Mode::Training) {
      learner.beforeTraining();
      recipe.reset();
    }
    const Network& network = lossNetwork(mode);
    LossPass pass = passOver(mode == Mode::Training ? preprocessor.learnFrom(given)
                                                    : preprocessor.inputsAndLabels(given),
                             network, steps, batchSize, {portion, balanced_});
    form_ = {pass.classCount(), pass.columnCount()};
    const std::string& warning = pass.batchingWarning();
    if (!warning.empty() && !std::exchange(hasWarned_, true))
      logAt(LogLevel::Warning, "{}", warning);
    return pass;
  }

  static LossPass passOver(const Dataset& data, const Network& network, train::Steps& steps,
                           std::optional<std::int64_t> batchSize, train::LabelScope scope) {
    TrainerOptions options = steps.options();
    options.batchSize = batchSize;
    return {steps, network.specialisedFor(data), data, options, scope};
  }

  /// The ranks compare batches as they come. Data that is given whole is left to the caller.
  train::DataPasses passesOver(const TrainerData& data, Mode mode, const RunOptions& run,
                               bool waits = false) {
    const bool comesInTurn = waits || std::holds_alternative<Batches>(data);
    const Portion portion = std::holds_alternative<Batches>(data) ? Portion::Batch : Portion::Whole;
    const auto prepare = [=, this](const Dataset& given) {
      const bool trains = mode == Mode::Training;
      LossPass pass = lossPass(mode, given,
                               !comesInTurn ? options.batchSize
                               : trains     ? allSamples
                                            : inferenceBatchSize(),
                               portion);
      if (comesInTurn)
        agreement.check(trains ? "training on one batch" : "starting to evaluate", pass, {}, run);
      return pass;
    };
    return {data, prepare, waits};
  }

  /// Of the last pass that was made.
  train::FormSource outcomeForm() const {
    return [this] {
      std::optional<train::OutcomeForm> form = form_;
      if (!form) return form;
      const data::Preprocessing& record = preprocessor.record();
      const bool isOneChoice = form->classes > 0 && form->columns == 1;
      form->names = !isOneChoice && record.table
                        ? data::usualTargets(options.loss, record.table->targets)
                        : record.classes;
      return form;
    };
  }

  /// For a model that has this metadata.
  data::Preprocessor preprocessorFor(const OnnxModel& outline, bool hasNewHead) const {
    return {model.graph.fedInputs(),
            outline,
            {options.loss, options.output, hasNewHead, train::classesListedIn(model.graph)}};
  }

  Dataset inputsOf(const Dataset& given) {
    const Dataset part = data::partFor(given, data::Purpose::Prediction);
    data::addFilesOf(part, files);
    return preprocessor.inputs(part);
  }

  /// Notes those that are known before any batch is asked for.
  void addFilesOf(const TrainerData& data, const std::optional<TrainerData>& validation) {
    for (const TrainerData* each : {&data, validation ? &*validation : nullptr}) {
      if (const auto* whole = std::get_if<Dataset>(each)) data::addFilesOf(*whole, files);
    }
  }

  /// A choice stays, since the steps that are compiled follow it.
  void fitToBudget(const train::Workload& workload) {
    fit = train::fitToBudget(workload, fit ? train::Freedom{} : freedom_);
  }

  std::optional<std::int64_t> inferenceBatchSize() const {
    return fit ? fit->plan.microBatchSize : options.batchSize;
  }

  /// Of the first batch, on a copy of the weights that train.
  Profile profile(const Dataset& given, std::optional<std::int64_t> batchSize) {
    data::addFilesOf(given, files);
    Parameters copy = model.lendWeights();
    train::Steps timed = steps.timedOn(copy);
    const Network& network = lossNetwork(Mode::Training);
    train::BalancedWeights balanced = balanced_;
    const Portion portion = batchSize == allSamples ? Portion::Batch : Portion::Whole;
    return passOver(data::Preprocessor(preprocessor).learnFrom(given), network, timed, batchSize,
                    {portion, balanced})
        .profile();
  }

  const Network& lossNetwork(Mode mode) {
    if (!lossNetworks_.contains(mode)) {
      const Network network = train::networkForLoss(model, options, mode);
      if (mode == Mode::Training) model.choice.requireTrainedIn(model.graph, network.outputs());
      lossNetworks_.emplace(mode, network);
    }
    return lossNetworks_.at(mode);
  }

  /// For the named tensors, or else all outputs.
  const Network& predictionNetwork(std::vector<std::string> outputs) {
    if (outputs.empty()) outputs = outputNames(model.graph.outline());
    const std::set distinct(outputs.begin(), outputs.end());
    outputs.assign(distinct.begin(), distinct.end());
    return predictionNetworks_.try_emplace(outputs, model, outputs, Mode::Inference).first->second;
  }

  const TrainerOptions options;
  const std::int64_t givenBytes;
  /// All that any call has read or written.
  UsedFiles files;
  train::Learner learner;
  /// Until training begins, since a checkpoint may ask for other rules. It holds the given weights.
  std::optional<Recipe> recipe;
  const train::Model& model = learner.model;
  train::Steps& steps = learner.steps;
  data::Preprocessor preprocessor =
      preprocessorFor(model.graph.outline(), options.classes.has_value());
  train::Agreement agreement{steps};
  train::PastRuns past;
  std::optional<train::Fit> fit;

 private:
  train::Freedom freedom_;
  bool hasWarned_ = false;
  std::optional<train::OutcomeForm> form_;
  train::BalancedWeights balanced_;
  std::map<Mode, Network> lossNetworks_;
  std::map<std::vector<std::string>, Network> predictionNetworks_;
};

Trainer::Trainer(OnnxModel model, TrainerOptions options)
    : state_(std::make_unique<State>(State::Recipe{std::move(model), std::move(options)},
                                     train::WeightRules::Evidence)) {}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

std::vector<Progress> Trainer::train(const TrainerData& data, int epochs,
                                     const std::optional<TrainerData>& validation,
                                     const Observer& observer) {
  return train(data, RunOptions{.epochs = epochs}, validation, observer);
}

std::vector<Progress> Trainer::train(const TrainerData& given, const RunOptions& run,
                                     const std::optional<TrainerData>& givenValidation,
                                     const Observer& observer) {
  const train::RunData parts(given, givenValidation);
  const TrainerData& data = parts.training;
  const std::optional<TrainerData>& validation = parts.validation;
  const Dataset* whole = std::get_if<Dataset>(&data);
  train::checkRunOptions(run, whole != nullptr, validation.has_value());
  require(whole != nullptr || !state_->options.memoryBudget, budgetNeedsWholeData);
  state_->addFilesOf(data, validation);
  train::RunFiles claimed(run, whole != nullptr, state_->files);
  if (run.resume && state_->recipe && std::filesystem::exists(train::checkpointOf(run))) {
    const train::RunChoices choices = train::choicesInCheckpoint(train::checkpointOf(run));
    if (choices.rules != state_->model.choice.rules) state_ = state_->remadeFor(choices);
  }
  train::DataPasses training = state_->passesOver(data, Mode::Training, run);
  std::optional<train::DataPasses> validating;
  // The classes' names come from the data that is trained on, so validation waits for that.
  if (validation)
    validating.emplace(
        state_->passesOver(*validation, Mode::Inference, run, /*waits=*/whole == nullptr));

  parts.findDamagedPictures(run.epochs, state_->steps.interruptCheck());
  const DataOptions dataOptions = whole != nullptr ? whole->contents().options : DataOptions();
  if (whole != nullptr) {
    LossPass* heldOut = validating ? validating->whole() : nullptr;
    if (state_->options.memoryBudget) {
      state_->fitToBudget(
          {state_->model, state_->givenBytes, state_->steps, *training.whole(), heldOut, *whole,
           heldOut != nullptr ? &std::get<Dataset>(*validation) : nullptr, run.keepBest});
    }
    state_->agreement.check("starting to train", *training.whole(), dataOptions, run, heldOut);
    training.whole()->compile();
    if (heldOut != nullptr) heldOut->compile();
  }
  train::carryOut({state_->learner, dataOptions, training, validating ? &*validating : nullptr, run,
                   observer, claimed, state_->outcomeForm(), [&] { save(run.out); }},
                  state_->past);
  return state_->past.history.epochs;
}

std::optional<Progress> Trainer::best() const {
  const train::Validation* best = state_->past.history.best();
  return best != nullptr ? std::optional(best->report) : std::nullopt;
}

std::optional<MemoryPlan> Trainer::memoryPlan() const {
  return state_->fit ? std::optional(state_->fit->plan) : std::nullopt;
}

Metrics Trainer::trainBatch(const Dataset& batch) {
  require(!state_->options.memoryBudget, budgetNeedsWholeData);
  const LossPass pass = state_->lossPass(Mode::Training, batch, allSamples, Portion::Batch);
  state_->agreement.check("training on one batch", pass);
  state_->steps.setLearningRate(learningRate());
  return reportingDivergence([&] { return pass.runInOrder(); });
}

Metrics Trainer::evaluate(const TrainerData& given) {
  const TrainerData data = train::splitFor(given, data::Purpose::Evaluation);
  const train::DataPasses passes =
      state_->passesOver(data, Mode::Inference, RunOptions(), /*waits=*/true);
  return train::measureWithFigures(passes, state_->outcomeForm());
}

Arrays Trainer::predict(const Dataset& data, const std::vector<std::string>& outputs) {
  const Network& network = state_->predictionNetwork(outputs);
  const Dataset inputs = state_->inputsOf(data);
  return train::predict(state_->steps, network.specialisedFor(inputs), inputs,
                        state_->inferenceBatchSize());
}

void Trainer::savePredictions(const Dataset& data, const std::string& path,
                              const std::string& output) {
  if (rank() != 0) return;
  data::addFilesOf(data::partFor(data, data::Purpose::Prediction), state_->files);
  state_->files.addOutput("the predictions", path);
  requireWritable(path);
  const ModelGraph& graph = state_->model.graph;
  const std::vector<std::string> names =
      output.empty() ? train::outputsWithScores(graph) : std::vector{output};
  require(names.size() == 1, "a table shows one output, and the model has {}: {}; select one",
          names.size(), names);
  const Array values = predict(data, names).at(names.front());
  const Value result = graph.find(names.front());
  const data::Output kind{result->id, graph.isOutput(result), train::holdsProbabilities(result)};
  const std::string text =
      data::predictionTable(data::partFor(data, data::Purpose::Prediction), values, kind,
                            data::recordForOutput(state_->preprocessor.record(), result->id));
  writeFileAtomically(path, [&](std::ostream& stream) { stream << text; });
}

Arrays Trainer::inputsFor(const Dataset& data) const {
  const data::Samples samples(state_->inputsOf(data), state_->model.graph.fedInputs());
  return samples.gather({axisRange(0, samples.count), samples.count});
}

std::vector<std::string> Trainer::classNames() const {
  return state_->preprocessor.record().classes;
}

Arrays Trainer::gradients(const Dataset& batch, const std::vector<std::string>& tensors) {
  return state_->lossPass(Mode::Inference, batch, allSamples).gradients(tensors);
}

Profile Trainer::profile(const Dataset& data) {
  return state_->profile(data, state_->options.batchSize);
}

Profile Trainer::profilePrediction(const Dataset& data) {
  Parameters borrowed = state_->model.lendWeights();
  train::Steps timed = state_->steps.timedOn(borrowed);
  const Network& network = state_->predictionNetwork({});
  const Dataset inputs = state_->inputsOf(data);
  return train::profilePrediction(timed, network.specialisedFor(inputs), inputs,
                                  state_->options.batchSize);
}

const std::vector<WeightInfo>& Trainer::weightInfo() const { return state_->model.choice.weights; }

Arrays Trainer::weights() const {
  Arrays weights;
  for (const Value weight : state_->model.weights)
    weights[weight->id] = state_->model.parameters.copyOf(weight->id).as(weight.type());
  return weights;
}

void Trainer::setWeights(const Arrays& weights) {
  Arrays converted;
  for (const auto& [name, value] : weights) {
    const Value weight = state_->model.graph.find(name);
    // The second copy of a tied weight follows the first.
    if (const ModelOp* op = makerOf(weight); op != nullptr && op->isDerived()) {
      require(weights.contains(op->operand()->id),
              "'{}' is computed from the weight '{}'; set that", name, op->operand()->id);
      continue;
    }
    require(weight && !weight->hasProducer() && isFloat(weight.type()),
            "the model has no weight named '{}'", name);
    require(value && value.shape() == weight.shape(),
            "the weight '{}' has the shape {}, and its new value has {}", name, weight.shape(),
            value.shape());
    data::requireConvertible(value, weight.type(), fmt::format("the new value of '{}'", name));
    converted[name] = value.as(weight.type()).clone();
  }
  state_->learner.setWeights(converted);
  state_->agreement.weightsWereSet();
  if (!state_->recipe) return;
  for (const auto& [name, value] : converted) state_->recipe->weightsSet[name] = value;
}

double Trainer::learningRate() const { return state_->steps.options().learningRate; }

void Trainer::setLearningRate(double rate) {
  require(rate >= 0 && std::isfinite(static_cast<float>(rate)),
          "the learning rate must be a number of at least 0, and is {}", rate);
  state_->steps.setPeakLearningRate(rate);
}

OnnxModel Trainer::model() const {
  const train::Model& own = state_->model;
  return data::withPreprocessing(
      own.toSave([&](Value weight) { return own.merged(weight->id).clone(); }),
      state_->preprocessor.record());
}

void Trainer::save(const std::string& path) const {
  reportingDivergence([&] { state_->learner.requireFiniteWeights(); });
  if (rank() != 0) return;
  // Each weight is read, and merged, only as it is written.
  const train::Model& own = state_->model;
  const OnnxModel outline =
      own.toSave([](Value weight) { return Array(weight.type(), weight.shape(), nullptr); });
  const auto valueOf = [&](const OnnxInitializer& each) {
    return isFloat(each.value.type()) ? own.merged(each.name) : each.value;
  };
  const OnnxModel complete = data::withPreprocessing(outline, state_->preprocessor.record());
  const auto write = [&](const std::string& place) {
    saveWithValues(complete, valueOf, place, state_->files);
  };
  state_->files.addOutput("the model", path, UsedFiles::Content::Model);
  try {
    write(path);
  } catch (const Error& error) {
    const std::string other = state_->steps.trains() ? train::writeElsewhere(path, write) : "";
    if (other.empty()) throw;
    fail("{}; the model is saved as '{}' instead", error.what(), other);
  }
}

void Trainer::saveCheckpoint(const std::string& path, const std::string& note) const {
  reportingDivergence([&] { state_->learner.requireFiniteWeights(); });
  if (rank() != 0) return;
  state_->files.addOutput("the checkpoint", path);
  const auto claim = claimFile(path);
  OnnxModel holder = data::withPreprocessing({}, state_->preprocessor.record());
  train::saveLoop(path, state_->learner,
                  {state_->past.epochsBegun, holder.metadata[data::preprocessingKey], note});
}

std::string Trainer::loadCheckpoint(const std::string& path) {
  std::string note;
  train::loadLoop(path, state_->learner, [&](const train::LoopState& loop) {
    OnnxModel outline = state_->model.graph.outline();
    outline.metadata.erase(data::preprocessingKey);
    if (!loop.preprocessing.empty()) outline.metadata[data::preprocessingKey] = loop.preprocessing;
    state_->preprocessor = state_->preprocessorFor(outline, /*hasNewHead=*/false);
    state_->past.epochsBegun = loop.epochsBegun;
    note = loop.note;
  });
  state_->files.addResumed("the checkpoint", path);
  state_->agreement.weightsWereSet();
  state_->recipe.reset();
  return note;
}

void Trainer::saveReport(const std::string& path, const TrainerData& given,
                         const std::optional<TrainerData>& givenValidation) {
  const train::RunData parts(given, givenValidation);
  const TrainerData& data = parts.training;
  const std::optional<TrainerData>& validation = parts.validation;
  require(!state_->past.settings.empty(), "there is nothing to report on before a call of train");
  if (rank() != 0) return;
  state_->addFilesOf(data, validation);
  state_->files.addOutput("the report", path);
  requireWritable(path);
  train::Report report{state_->past, train::descriptionOf(data)};
  if (state_->past.failure.empty()) {
    const TrainerData& measured = validation ? *validation : data;
    train::Tally tally(state_->outcomeForm());
    train::forEachPart(measured, [&](const Dataset& part) {
      const LossPass pass =
          state_->lossPass(Mode::Inference, part, state_->inferenceBatchSize(), Portion::Batch);
      pass.tellOutcomes([&](const train::Outcome& each) {
        tally.add(each);
        if (pass.classCount() == 0) {
          report.scatter.add(each);
        } else {
          ++report.confusion[{std::llround(each.label), std::llround(each.predicted)}];
        }
      });
      return true;
    });
    report.figures = tally.figures();
    report.measuredData =
        fmt::format("the {} samples of {}", validation ? "validation" : "training",
                    train::descriptionOf(measured));
    report.classNames = classNames();
    const std::optional<train::Fit>& fit = state_->fit;
    report.isOverBudget =
        fit && fit->plan.peakBytes + fit->profileBytes > *state_->options.memoryBudget;
    train::forEachPart(data, [&](const Dataset& first) {
      const bool isWhole = std::holds_alternative<Dataset>(data);
      if (!report.isOverBudget)
        report.profile = state_->profile(first, isWhole ? state_->options.batchSize : allSamples);
      return false;
    });
  }
  writeFileAtomically(path, [&](std::ostream& file) { file << toHtml(report); });
}

void Trainer::setInterruptCheck(std::function<void()> check) {
  state_->steps.setInterruptCheck(std::move(check));
}

}  // namespace abele
