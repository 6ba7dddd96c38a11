#include "abele/trainer.hpp"

#include <cmath>
#include <ostream>

#include "abele/ranks.hpp"
#include "core/files.hpp"
#include "data/conversion.hpp"
#include "data/files_read.hpp"
#include "data/output_labels.hpp"
#include "data/pictures/splits.hpp"
#include "data/predictions.hpp"
#include "graph/onnx/names.hpp"
#include "graph/onnx/saving.hpp"

#include "train/passes/inference.hpp"
#include "train/passes/run_data.hpp"
#include "train/report/report.hpp"
#include "train/run/loop_checkpoint.hpp"
#include "train/run/rescue.hpp"
#include "train/run/run.hpp"
#include "train/run/run_files.hpp"
#include "train/steps/finiteness.hpp"
#include "train/trainer_state.hpp"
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

constexpr const char* budgetNeedsWholeData =
    "a memory budget is planned for a whole data set, and not for batches as they come";

}  // namespace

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
  train::RunFiles outputs(run, whole != nullptr, state_->files);
  const auto choices = state_->recipe ? train::choicesToResume(run) : std::nullopt;
  if (choices && choices->rules != state_->model.choice.rules) state_ = state_->remadeFor(*choices);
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
  const auto fileStamps = [&] {
    const auto* heldOut = validation ? std::get_if<Dataset>(&*validation) : nullptr;
    return data::stampOf(*whole) + (heldOut != nullptr ? data::stampOf(*heldOut) : "");
  };
  train::carryOut({state_->learner, dataOptions, training, validating ? &*validating : nullptr, run,
                   observer, outputs, state_->outcomeForm(), fileStamps, [&] { save(run.out); }},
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
  Arrays arrays;
  for (const auto& [name, result] : predictRagged(data, outputs)) {
    require(std::holds_alternative<Array>(result),
            "the output '{}' has another length for each sample of {}, so it is neither an array "
            "nor a table; take it from predictRagged, or in Python from predict",
            name, data.description());
    arrays[name] = std::get<Array>(result);
  }
  return arrays;
}

RaggedArrays Trainer::predictRagged(const Dataset& data, const std::vector<std::string>& outputs) {
  const Network& network = state_->predictionNetwork(outputs);
  const Dataset inputs = state_->inputsOf(data);
  return train::predict(state_->steps, network.specialisedFor(inputs), inputs,
                        state_->inferenceBatchSize(), state_->padding);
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

const std::vector<OnnxValue>& Trainer::inputs() const { return state_->model.graph.fedInputs(); }

Arrays Trainer::inputsFor(const Dataset& data) const {
  data::SampleAxes axes;
  for (const OnnxValue& input : inputs())
    axes[input.name] = data::namedSampleAxis(input).value_or(0);
  const data::Samples samples(state_->inputsOf(data), inputs(), axes);
  return samples.gather({axisRange(0, samples.count), samples.count});
}

std::vector<std::string> Trainer::classNames() const {
  return state_->preprocessor.record().classes;
}

bool Trainer::takesTables() const { return state_->preprocessor.record().table.has_value(); }

Arrays Trainer::gradients(const Dataset& batch, const std::vector<std::string>& tensors) {
  // They show where a NaN goes, and harm no weight.
  return state_
      ->lossPass(Mode::Inference, batch, allSamples, Portion::Whole, train::OddInputs::Allowed)
      .gradients(tensors);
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
  train::saveLoop(
      path, state_->learner,
      {state_->past.epochsBegun, holder.metadata[data::preprocessingKey], note, state_->balanced});
}

std::string Trainer::loadCheckpoint(const std::string& path) {
  std::string note;
  train::loadLoop(path, state_->learner, [&](const train::LoopState& loop) {
    OnnxModel outline = state_->model.graph.outline();
    outline.metadata.erase(data::preprocessingKey);
    if (!loop.preprocessing.empty()) outline.metadata[data::preprocessingKey] = loop.preprocessing;
    state_->preprocessor = state_->preprocessorFor(outline, /*hasNewHead=*/false);
    state_->past.epochsBegun = loop.epochsBegun;
    state_->balanced = loop.balanced;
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
