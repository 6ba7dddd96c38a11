#include "train/passes.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "abele/ranks.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"
#include "data/read_ahead.hpp"
#include "data/shuffle.hpp"
#include "popart/session.hpp"
#include "train/divergence.hpp"
#include "train/step.hpp"

namespace abele::train {

void add(Metrics& totals, const Metrics& part) {
  totals.samples += part.samples;
  totals.terms += part.terms;
  totals.seconds += part.seconds;
  const double share = static_cast<double>(part.terms) / std::max<std::int64_t>(totals.terms, 1);
  const auto mean = [&](double old, double now) { return old * (1 - share) + now * share; };
  totals.loss = mean(totals.loss, part.loss);
  if (part.accuracy) totals.accuracy = mean(totals.accuracy.value_or(0), *part.accuracy);
}

namespace {

Batching batchingFor(Network& network, const Samples& samples, const TrainerOptions& options) {
  return {network, samples, options.batchSize,
          isBuiltInLoss(options.loss) ? Batching::Outputs::PerSample : Batching::Outputs::Reduced,
          network.mode() == Mode::Training ? microBatchCount(options) * rankCount() : 1};
}

}  // namespace

LossPass::LossPass(Sessions& sessions, Network& network, const Dataset& data,
                   const TrainerOptions& options)
    : sessions_(sessions),
      network_(network),
      part_(network.mode() == Mode::Training),
      samples_(data, network.model().graph.fedInputs()),
      batching_(batchingFor(network, samples_, options)),
      loss_(makeLoss(network, batching_.sampleType(network.outputs().front()), data, samples_,
                     options)) {}

void LossPass::rebatch(const TrainerOptions& options) {
  batching_ = batchingFor(network_, samples_, options);
}

void LossPass::forEachForm(
    const std::function<void(const Batch&, const TensorTypes&)>& visit) const {
  const std::int64_t rest = samples_.count % batchSize();
  const std::vector<std::int64_t> order = axisRange(0, batchSize() + rest);
  for (const Batch& batch : batching_.split(order)) {
    TensorTypes types = microBatchTypes(loss_->gather(batch), batch.microBatches);
    for (const Feed& feed : samples_.feeds) {
      types[feed.name] = {feed.type, batchShape(feed.sampleShape, batch.microSize())};
    }
    visit(part_.of(batch), types);
  }
}

void LossPass::compile() const {
  forEachForm([&](const Batch& batch, const TensorTypes& types) {
    sessions_.step(network_, types, batch.microBatches,
                   [&] { return loss_->model(batch.microSize()); });
  });
}

std::vector<LossPass::Draft> LossPass::drafts() const {
  std::vector<Draft> drafts;
  forEachForm([&](const Batch& batch, const TensorTypes& types) {
    Draft draft{.session = sessions_.draft(loss_->model(batch.microSize()), types,
                                           batch.microBatches, network_.mode()),
                .runs = drafts.empty() ? samples_.count / batchSize() : 1};
    for (const auto& [name, input] : types) {
      const bool isLosses = name.starts_with(network_.freePrefix());
      (isLosses ? draft.labelBytes : draft.inputBytes) +=
          batch.microBatches * elementCount(input.shape) * sizeOf(input.type);
    }
    drafts.push_back(std::move(draft));
  });
  return drafts;
}

Metrics LossPass::runEpoch(std::int64_t epoch, const Metrics& done,
                           const Listener& listener) const {
  std::vector<std::int64_t> order;
  return run(batchesOf(epoch, done.samples, order), done, listener);
}

Metrics LossPass::runInOrder(const Listener& listener) const {
  compile();
  const std::vector<std::int64_t> order = axisRange(0, samples_.count);
  return run(batching_.split(order), {}, listener);
}

std::vector<Batch> LossPass::batchesOf(std::int64_t epoch, std::int64_t done,
                                       std::vector<std::int64_t>& order) const {
  const Draw draw{sessions_.options().seed, static_cast<std::uint64_t>(epoch)};
  order = shuffled(samples_.count, draw);
  std::vector<Batch> batches = batching_.split(std::span(order).subspan(done));
  for (Batch& batch : batches) batch.draw = draw;
  return batches;
}

Metrics LossPass::run(std::span<const Batch> batches, Metrics totals,
                      const Listener& listener) const {
  using Clock = std::chrono::steady_clock;
  Turns turns(batches, /*shared=*/network_.mode() == Mode::Inference);
  ReadAhead reader(turns.own().size(), [&](std::size_t i) { return gatherPart(turns.own()[i]); });
  for (const Batch& batch : batches) {
    const Clock::time_point start = Clock::now();
    Metrics metrics = turns.next([&](const Batch& own) {
      const Arrays inputs = reader.next();
      return loss_->measure(own, part_.joined(stepFor(own, inputs).run(inputs), own));
    });
    if (network_.mode() == Mode::Training && !std::isfinite(metrics.loss)) {
      diverge(batch, gather(batch), metrics.loss);
    }
    metrics.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    add(totals, metrics);
    if (listener && !listener(totals, metrics)) break;
  }
  return totals;
}

void LossPass::diverge(const Batch& batch, const Arrays& inputs, double loss) const {
  const bool trains = network_.mode() == Mode::Training;
  std::vector<std::int64_t> numbers;
  for (const std::int64_t sample : batch.samples) numbers.push_back(samples_.numberOf(sample));
  Batch named = batch;
  named.samples = numbers;
  const Culprit culprit = findCulprit(sessions_, loss_->model(batch.microSize()), named, inputs,
                                      trains ? Replay::Forward : Replay::Inference);
  throw Diverged(fmt::format("the {}loss is {}{}{}", trains ? "" : "validation ",
                             std::isnan(loss) ? "NaN" : "infinite",
                             culprit.clause.empty() ? "" : ": ", culprit.clause),
                 culprit.isWeight);
}

void LossPass::divergeAfter(std::int64_t done, double loss) const {
  const std::vector<std::int64_t> order = axisRange(0, samples_.count);
  const Batch batch = batching_.split(order).at(stepsFor(done));
  diverge(batch, gather(batch), loss);
}

std::string LossPass::watchBackward(std::int64_t epoch, std::int64_t done) const {
  std::vector<std::int64_t> order;
  const Batch batch = batchesOf(epoch, done, order).front();
  const OnnxModel model = loss_->model(batch.microSize());
  return findCulprit(sessions_, model, batch, gather(batch), Replay::Backward).clause;
}

Confusion LossPass::confusion() const {
  Confusion counts;
  if (classCount() == 0) return counts;
  const std::vector<std::int64_t> order = axisRange(0, samples_.count);
  for (const Batch& batch : batching_.split(order)) {
    const Arrays inputs = gather(batch);
    for (const Guess& guess : loss_->guesses(batch, stepFor(batch, inputs).run(inputs))) {
      ++counts[{guess.label, guess.predicted}];
    }
  }
  return counts;
}

Profile LossPass::profile() const {
  const std::vector<std::int64_t> order = axisRange(0, samples_.count);
  const Batch batch = batching_.split(order).front();
  const Arrays inputs = gatherPart(batch);
  return profileOf(stepFor(batch, inputs), inputs);
}

Arrays LossPass::gather(const Batch& batch) const {
  Arrays inputs = samples_.gather(batch);
  inputs.merge(loss_->gather(batch));
  return inputs;
}

Arrays LossPass::gatherPart(const Batch& batch) const {
  Arrays inputs = samples_.gather(part_.of(batch));
  // A term's weight depends on the whole batch.
  inputs.merge(part_.rowsOf(loss_->gather(batch), batch));
  return inputs;
}

const Step& LossPass::stepFor(const Batch& batch, const Arrays& inputs) const {
  return sessions_.step(network_, inputs, part_.of(batch).microBatches,
                        [&] { return loss_->model(batch.microSize()); });
}

}  // namespace abele::train
