#include "train/trainer_state.hpp"

#include <set>

#include "core/log.hpp"
#include "data/files_read.hpp"
#include "data/first_reading.hpp"
#include "data/pictures/splits.hpp"
#include "graph/onnx/names.hpp"
#include "graph/onnx/saving.hpp"
#include "train/options/checks.hpp"
#include "train/weights/classifiers.hpp"

namespace abele {

Trainer::State::State(Recipe given, train::WeightRules rules)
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
  require(options.pipelineStages <= 1 || !freedom_.accumulate ||
              std::ranges::none_of(model.graph.ops(), usesStatistics),
          "in a pipeline the model's batch norm would take its statistics from micro-batches; say "
          "how many to accumulate, and choose a batch that leaves enough samples in each");
}

std::unique_ptr<Trainer::State> Trainer::State::remadeFor(const train::RunChoices& choices) const {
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

train::LossPass Trainer::State::lossPass(Mode mode, const Dataset& given,
                                         std::optional<std::int64_t> batchSize, Portion portion,
                                         OddInputs oddInputs) {
  data::addFilesOf(given, files);
  if (mode == Mode::Training) {
    learner.beforeTraining();
    recipe.reset();
  }
  const Network& network = lossNetwork(mode);
  const Dataset data =
      model.choice.rules == train::WeightRules::Guesses ? data::asFirstRead(given) : given;
  const Dataset prepared =
      mode == Mode::Training ? preprocessor.learnFrom(data) : preprocessor.inputsAndLabels(data);
  LossPass pass = passOver(prepared, network, steps, batchSize, {portion, balanced}, oddInputs);
  form_ = {pass.classCount(), pass.columnCount()};
  // A model that records no names gets those of the data.
  const data::Preprocessing& record = preprocessor.record();
  const std::vector<std::string>& targets =
      record.table ? record.table->targets : given.contents().options.targets;
  form_->names = !form_->isOneChoice() && !targets.empty()
                     ? data::usualTargets(options.loss, targets)
                 : record.classes.empty() ? prepared.contents().classNames
                                          : record.classes;
  const std::string& warning = pass.batchingWarning();
  if (!warning.empty() && !std::exchange(hasWarned_, true)) logAt(LogLevel::Warning, "{}", warning);
  return pass;
}

train::LossPass Trainer::State::passOver(const Dataset& data, const Network& network,
                                         train::Steps& steps, std::optional<std::int64_t> batchSize,
                                         train::LabelScope scope, OddInputs oddInputs) {
  TrainerOptions options = steps.options();
  options.batchSize = batchSize;
  return {steps, network.specialisedFor(data), data, options, scope, padding, oddInputs};
}

train::DataPasses Trainer::State::passesOver(const TrainerData& data, Mode mode,
                                             const RunOptions& run, bool waits) {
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

data::Preprocessor Trainer::State::preprocessorFor(const OnnxModel& outline,
                                                   bool hasNewHead) const {
  return {model.graph.fedInputs(),
          outline,
          {options.loss, options.output, hasNewHead, train::classesListedIn(model.graph),
           !model.weights.empty(), train::paddingHintsIn(model.graph)}};
}

Dataset Trainer::State::inputsOf(const Dataset& given) {
  const Dataset part = data::partFor(given, data::Purpose::Prediction);
  data::addFilesOf(part, files);
  return preprocessor.inputs(part);
}

void Trainer::State::addFilesOf(const TrainerData& data,
                                const std::optional<TrainerData>& validation) {
  for (const TrainerData* each : {&data, validation ? &*validation : nullptr}) {
    if (const auto* whole = std::get_if<Dataset>(each)) data::addFilesOf(*whole, files);
  }
}

void Trainer::State::fitToBudget(const train::Workload& workload) {
  fit = train::fitToBudget(workload, fit ? train::Freedom{} : freedom_);
}

std::optional<std::int64_t> Trainer::State::inferenceBatchSize() const {
  return fit ? fit->plan.microBatchSize : options.batchSize;
}

Profile Trainer::State::profile(const Dataset& given, std::optional<std::int64_t> batchSize) {
  data::addFilesOf(given, files);
  Parameters copy = model.lendWeights();
  train::Steps timed = steps.timedOn(copy);
  const Network& network = lossNetwork(Mode::Training);
  train::BalancedWeights ownBalanced = balanced;
  const Portion portion = batchSize == allSamples ? Portion::Batch : Portion::Whole;
  return passOver(data::Preprocessor(preprocessor).learnFrom(given), network, timed, batchSize,
                  {portion, ownBalanced})
      .profile();
}

const train::Network& Trainer::State::lossNetwork(Mode mode) {
  if (!lossNetworks_.contains(mode)) {
    const Network network = train::networkForLoss(model, options, mode);
    if (mode == Mode::Training) model.choice.requireTrainedIn(model.graph, network.outputs());
    lossNetworks_.emplace(mode, network);
  }
  return lossNetworks_.at(mode);
}

const train::Network& Trainer::State::predictionNetwork(std::vector<std::string> outputs) {
  if (outputs.empty()) outputs = outputNames(model.graph.outline());
  const std::set distinct(outputs.begin(), outputs.end());
  outputs.assign(distinct.begin(), distinct.end());
  return predictionNetworks_.try_emplace(outputs, model, outputs, Mode::Inference).first->second;
}

}  // namespace abele
