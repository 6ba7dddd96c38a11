#include "abele/trainer.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <random>
#include <set>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "popart/ir/inline_calls.hpp"
#include "train/conversion.hpp"
#include "train/gradients.hpp"
#include "train/model_edits.hpp"
#include "train/passes.hpp"
#include "train/weights.hpp"

namespace abele {
namespace {

using train::LossPass;
using train::Mode;
using train::Network;

constexpr std::string_view divergenceAdvice =
    "lower the learning rate, and check the data for NaN and for very large values";

/// A pipeline of S stages needs 2S - 1 micro-batches to fill, and idles less with more of them.
TrainerOptions withMicroBatches(TrainerOptions options) {
  const auto requireCount = [](std::string_view what, std::int64_t count) {
    require(1 <= count && count <= 1 << 15, "the number of {} must be from 1 to 32768, and is {}",
            what, count);
  };
  requireCount("pipeline stages", options.pipelineStages);
  requireCount("replicas", options.replicas);
  requireCount("micro-batches to accumulate", options.accumulation.value_or(1));
  const std::int64_t stages = options.pipelineStages;
  const std::int64_t least = 2 * stages - 1;
  if (!options.accumulation && stages > 1) {
    const std::int64_t batch = options.batchSize.value_or(train::defaultBatchSize);
    std::int64_t count = 4 * stages;
    while (count > least && batch % (count * options.replicas) != 0) --count;
    options.accumulation = count;
  }
  require(options.accumulation.value_or(1) >= least,
          "a pipeline of {} stages must accumulate at least {} micro-batches, and not {}", stages,
          least, options.accumulation.value_or(1));
  return options;
}

TrainerOptions checked(TrainerOptions options) {
  require(std::isnormal(static_cast<float>(options.learningRate)) && options.learningRate > 0,
          "the learning rate must be a positive number, and is {}", options.learningRate);
  require(!options.momentum || options.optimizer == OptimizerKind::Sgd,
          "momentum applies only to the optimizer sgd");
  const double momentum = options.momentum.value_or(0);
  require(0 <= momentum && momentum < 1, "momentum must be at least 0 and below 1, and is {}",
          momentum);
  const double decay = options.weightDecay.value_or(0);
  require(std::isfinite(decay) && decay >= 0, "weight decay must be at least 0, and is {}", decay);
  require(options.batchSize.value_or(1) >= 1, "the batch size must be at least 1, and is {}",
          options.batchSize.value_or(1));
  require(options.threads.value_or(1) >= 1, "the number of threads must be at least 1, and is {}",
          options.threads.value_or(1));
  return withMicroBatches(std::move(options));
}

/// The standard fixes what this engine and its seeding give. It does not fix std::shuffle.
std::vector<std::int64_t> shuffledOrder(std::int64_t count, std::uint64_t seed,
                                        std::uint64_t epoch) {
  std::seed_seq words = {seed, seed >> 32, epoch};
  std::mt19937_64 engine(words);
  std::vector<std::int64_t> order = axisRange(0, count);
  for (std::int64_t i = count; i > 1; --i) std::swap(order[i - 1], order[engine() % i]);
  return order;
}

bool isFinite(const Array& array) {
  return std::ranges::all_of(array.toVector<double>(), [](double x) { return std::isfinite(x); });
}

Arrays cloned(Arrays arrays) {
  for (auto& [name, array] : arrays) array = array.clone();
  return arrays;
}

}  // namespace

class Trainer::State {
 public:
  State(OnnxModel given, TrainerOptions chosen)
      : options(checked(chosen)),
        choice(train::chooseWeights(std::move(given), options)),
        sessions(train::weightsOf(model), choice.frozen, options) {
    // Small micro-batches can ruin such a model, so their number is not ours to choose.
    require(options.pipelineStages <= 1 || chosen.accumulation || !train::usesBatchStatistics(model),
          "in a pipeline the model's batch norm would take its statistics from micro-batches; say "
          "how many to accumulate, and choose a batch that leaves enough samples in each");
  }

  LossPass lossPass(Mode mode, const Dataset& data, std::optional<std::int64_t> batchSize) {
    TrainerOptions passOptions = options;
    passOptions.batchSize = batchSize;
    return {sessions, lossNetwork(mode).specialisedFor(data), data, passOptions};
  }

  Network& predictionNetwork(const std::vector<std::string>& outputs) {
    return predictionNetworks_.try_emplace(outputs, model, outputs, Mode::Inference).first->second;
  }

  Arrays gradients(const Dataset& batch, const std::vector<std::string>& tensors) {
    return gradients_.of(tensors, lossNetwork(Mode::Inference).specialisedFor(batch), sessions.weights(), batch);
  }

  /// A loss is measured before its update, so it does not show what the last update did.
  void requireFiniteWeights() const {
    const Arrays initial = train::weightsOf(model);
    for (const auto& [name, weight] : sessions.weights()) {
      require(isFinite(weight) || !isFinite(initial.at(name)),
              "training diverged: the weight '{}' is no longer finite; {}", name, divergenceAdvice);
    }
  }

  const TrainerOptions options;
  const train::ChosenWeights choice;
  const OnnxModel& model = choice.model;
  train::Sessions sessions;
  std::uint64_t epochsBegun = 0;

  Network& lossNetwork(Mode mode) {
    if (!lossNetworks_.contains(mode)) {
      Network network = train::networkForLoss(model, options, mode);
      if (mode == Mode::Training) choice.requireTrainedIn(network.model());
      lossNetworks_.emplace(mode, std::move(network));
    }
    return lossNetworks_.at(mode);
  }

 private:
  std::map<Mode, Network> lossNetworks_;
  std::map<std::vector<std::string>, Network> predictionNetworks_;
  train::Gradients gradients_{model, choice.trained, options};
};

Trainer::Trainer(OnnxModel model, TrainerOptions options)
 : state_(std::make_unique<State>(std::move(model), std::move(options))) {}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

std::vector<Progress> Trainer::train(const Dataset& data, int epochs,
                                     const std::optional<Dataset>& validation,
                                     const Observer& observer) {
  require(epochs >= 1, "the number of epochs must be at least 1, and is {}", epochs);
  const TrainerOptions& options = state_->options;
  const LossPass training = state_->lossPass(Mode::Training, data, options.batchSize);
  std::optional<LossPass> validating;
  if (validation) {
    validating.emplace(state_->lossPass(Mode::Inference, *validation, options.batchSize));
  }

  std::vector<Progress> history;
  bool goOn = true;
  for (int done = 0; done < epochs && goOn; ++done) {
    const std::int64_t count = training.sampleCount();
    training.run(
        shuffledOrder(count, options.seed, state_->epochsBegun++), [&](const Metrics& totals) {
          Progress progress{
              .epoch = done + 1, .epochs = epochs, .samplesPerEpoch = count, .training = totals};
          require(std::isfinite(totals.loss),
                  "training diverged: the loss is {} after {} samples of epoch {}; {}",
                  std::isnan(totals.loss) ? "NaN" : "infinite", totals.samples, progress.epoch,
                  divergenceAdvice);
          if (progress.endsEpoch()) {
            if (validating) progress.validation = validating->runInOrder();
            history.push_back(progress);
          }
          goOn = !observer || observer(progress);
          return goOn;
        });
  }
  state_->requireFiniteWeights();
  return history;
}

Metrics Trainer::trainBatch(const Dataset& batch) {
  constexpr std::int64_t everything = std::numeric_limits<std::int64_t>::max();
  const Metrics metrics = state_->lossPass(Mode::Training, batch, everything).runInOrder();
  require(std::isfinite(metrics.loss), "training diverged: the loss is {}; {}",
          std::isnan(metrics.loss) ? "NaN" : "infinite", divergenceAdvice);
  return metrics;
}

Metrics Trainer::evaluate(const Dataset& data) {
  return state_->lossPass(Mode::Inference, data, state_->options.batchSize).runInOrder();
}

Arrays Trainer::predict(const Dataset& data, const std::vector<std::string>& outputs) {
  const std::vector<std::string> names =
      outputs.empty() ? train::outputNames(state_->model) : outputs;
  const std::set<std::string> distinct(names.begin(), names.end());
  Network& network = state_->predictionNetwork({distinct.begin(), distinct.end()});
  return train::predict(state_->sessions, network.specialisedFor(data), data, state_->options.batchSize);
}

Arrays Trainer::gradients(const Dataset& batch, const std::vector<std::string>& tensors) {
  return state_->gradients(batch, tensors);
}

Profile Trainer::profile(const Dataset& data) {
  train::Sessions timed(state_->sessions.weights(), state_->choice.frozen, state_->options, /*timed=*/true);
  return LossPass(timed, state_->lossNetwork(Mode::Training).specialisedFor(data), data, state_->options).profile();
}

Profile Trainer::profilePrediction(const Dataset& data) {
  train::Sessions timed(state_->sessions.weights(), state_->choice.frozen, state_->options, /*timed=*/true);
  Network& network = state_->predictionNetwork(train::outputNames(state_->model));
  return train::profilePrediction(timed, network.specialisedFor(data), data, state_->options.batchSize);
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
    train::requireConvertible(value, weight.type(), fmt::format("the new value of '{}'", name));
    converted[name] = value.as(weight.type());
  }
  state_->sessions.setWeights(cloned(converted));
}

OnnxModel Trainer::model() const {
  return train::inInferenceMode(train::withWeights(state_->model, weights()));
}

void Trainer::save(const std::string& path) const {
  state_->requireFiniteWeights();
  model().save(path);
}

}  // namespace abele
