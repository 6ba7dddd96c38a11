#include "train/options/checks.hpp"

#include <algorithm>
#include <cmath>

#include "abele/ranks.hpp"
#include "core/error.hpp"
#include "data/loss_names.hpp"
#include "data/preprocessing.hpp"
#include "train/options/table.hpp"

namespace abele::train {
namespace {

bool isPositiveFloat(double value) { return std::isnormal(static_cast<float>(value)) && value > 0; }

void checkOptimizer(const TrainerOptions& options) {
  require(isPositiveFloat(options.learningRate),
          "the learning rate must be a positive number, and is {}", options.learningRate);
  require(!options.momentum || options.optimizer == OptimizerKind::Sgd,
          "momentum applies only to the optimizer sgd");
  const double momentum = options.momentum.value_or(0);
  require(0 <= momentum && momentum < 1, "momentum must be at least 0 and below 1, and is {}",
          momentum);
  require((options.betas.empty() && !options.eps) || options.optimizer != OptimizerKind::Sgd,
          "betas and eps apply only to the optimizers adam and adamw");
  const auto isBeta = [](double beta) { return 0 <= beta && static_cast<float>(beta) < 1; };
  require(options.betas.empty() ||
              (options.betas.size() == 2 && std::ranges::all_of(options.betas, isBeta)),
          "betas must be two numbers that are at least 0 and below 1, and are {}", options.betas);
  require(isPositiveFloat(options.eps.value_or(1)), "eps must be a positive number, and is {}",
          options.eps.value_or(1));
  const double decay = options.weightDecay.value_or(0);
  require(std::isfinite(decay) && decay >= 0, "weight decay must be at least 0, and is {}", decay);
  const double norm = options.clipNorm.value_or(1);
  require(isPositiveFloat(norm), "the norm to clip to must be a positive number, and is {}", norm);
}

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
    const std::int64_t batch = options.batchSize.value_or(defaults::batchSize);
    std::int64_t count = 4 * stages;
    while (count > least && batch % (count * options.replicas * ranks) != 0) --count;
    options.accumulation = count;
  }
  require(options.accumulation.value_or(1) >= least,
          "a pipeline of {} stages must accumulate at least {} micro-batches, and not {}", stages,
          least, options.accumulation.value_or(1));
  return options;
}

}  // namespace

std::string chosenLoss(const OnnxModel& model, const TrainerOptions& options) {
  if (!options.loss.empty()) return options.loss;
  if (options.lossFunction) return std::string(data::functionLossName);
  // The record is of the head that `classes` replaces.
  const std::string recorded = options.classes ? "" : data::preprocessingOf(model).loss;
  return recorded.empty() ? std::string(data::crossEntropyName) : recorded;
}

TrainerOptions settled(TrainerOptions options, const OnnxModel& model) {
  options.loss = chosenLoss(model, options);
  checkOptimizer(options);
  require(options.batchSize.value_or(1) >= 1, "the batch size must be at least 1, and is {}",
          options.batchSize.value_or(1));
  require(options.threads.value_or(1) >= 1, "the number of threads must be at least 1, and is {}",
          options.threads.value_or(1));
  require(options.memoryBudget.value_or(1) >= 1, "the memory budget must be positive, and is {}",
          options.memoryBudget.value_or(1));
  return withMicroBatches(std::move(options));
}

}  // namespace abele::train
