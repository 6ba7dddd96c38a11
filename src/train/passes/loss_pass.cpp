#include "train/passes/loss_pass.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "abele/ranks.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"
#include "data/read_ahead.hpp"
#include "data/shuffle.hpp"
#include "popart/tensornames.hpp"
#include "train/steps/divergence.hpp"
#include "train/steps/finite_data.hpp"
#include "train/steps/sample_axes.hpp"

namespace abele::train {

namespace {

Batching batchingFor(const Network& network, const Samples& samples, const TrainerOptions& options,
                     Batching::Outputs outputs = Batching::Outputs::PerSample) {
  return {network, samples, options.batchSize,
          hasOwnLoss(options) ? Batching::Outputs::Reduced : outputs,
          network.mode() == Mode::Training ? microBatchCount(options) * rankCount() : 1};
}

}  // namespace

LossPass::LossPass(Steps& steps, Network network, const Dataset& data,
                   const TrainerOptions& options, LabelScope scope, PaddingJudge& judge,
                   OddInputs oddInputs)
    : steps_(steps),
      network_(std::move(network)),
      part_(network_.mode() == Mode::Training),
      samples_(samplesFor(network_, data, options, hasOwnLoss(options))),
      first_(batchingFor(network_, samples_, options)),
      lengths_(network_, samples_, first_),
      loss_(makeLoss(network_, first_, lengths_, data, samples_, options, scope)),
      unpadded_(judge.judge(network_, data, samples_, first_, lengths_, hasOwnLoss(options),
                            loss_->paddingFault())),
      plan_(planFor(options)) {
  if (unpadded_) {
    require(options.batchSize != allSamples,
            "the samples of {} differ in length, and cannot run as one batch, since {}; give "
            "samples of one length, or give all the data to train",
            data.description(), unpadded_.reason);
    if (network_.mode() == Mode::Training)
      judge.warn(
          fmt::format("{}, so each batch has samples of one length, and may be smaller than asked",
                      unpadded_.reason));
  }
  if (oddInputs == OddInputs::Refused)
    requireFiniteInputs(network_, network_.mode() == Mode::Training || steps.trains(), samples_);
  if (network_.mode() == Mode::Training) steps.beginTraining();
}

void LossPass::rebatch(const TrainerOptions& options) { plan_ = planFor(options); }

BatchPlan LossPass::planFor(const TrainerOptions& options) const {
  const auto plan = [&](Batching::Outputs outputs) {
    const auto divide = [&](const Samples& samples) {
      return batchingFor(network_, samples, options, outputs);
    };
    return BatchPlan(samples_, divide, lengths_, unpadded_.indices);
  };
  const BatchPlan usual = plan(Batching::Outputs::PerSample);
  return usual.leavesBatchesWhole() || loss_->isDivisible()
             ? usual
             : plan(Batching::Outputs::TakenTogether);
}

void LossPass::forEachForm(const std::function<void(const StepRequest&)>& visit) const {
  std::vector<std::int64_t> order;
  for (const Batch& batch : plan_.largest(order)) {
    TensorTypes types = typesOf(loss_->gather(batch), batch.microBatches);
    types.merge(inputTypes(samples_, batch.microSize()));
    visit(requestFor(batch, std::move(types), part_.of(batch).microBatches));
  }
}

void LossPass::compile() const {
  forEachForm([&](const StepRequest& request) { steps_.step(request); });
}

std::vector<LossPass::Draft> LossPass::drafts() const {
  std::vector<Draft> drafts;
  forEachForm([&](const StepRequest& request) {
    Draft draft{.graph = steps_.graphOf(request),
                .runs = drafts.empty() ? samples_.count / batchSize() : 1};
    for (const auto& [name, input] : request.inputs) {
      const bool isLosses = !network_.model().graph.find(name);
      (isLosses ? draft.labelBytes : draft.inputBytes) +=
          request.microBatches * elementCount(input.shape) * sizeOf(input.type);
    }
    if (drafts.empty() && lengths_.isRagged()) draft.copies = mostStepsInBudget;
    drafts.push_back(std::move(draft));
  });
  return drafts;
}

Metrics LossPass::runEpoch(std::int64_t epoch, const Metrics& done,
                           const Listener& listener) const {
  std::vector<std::int64_t> order;
  return run(batchesOf(epoch, done.samples, order), done, listener);
}

Metrics LossPass::runInOrder(const Metrics& done, const Listener& listener,
                             const OutcomeSink& sink) const {
  if (!lengths_.isRagged()) compile();
  std::vector<std::int64_t> order;
  return run(batchesInOrder(order), done, listener, sink);
}

std::vector<Batch> LossPass::batchesInOrder(std::vector<std::int64_t>& order) const {
  order = plan_.arranged(axisRange(0, samples_.count));
  return plan_.split(order);
}

std::vector<Batch> LossPass::batchesOf(std::int64_t epoch, std::int64_t done,
                                       std::vector<std::int64_t>& order) const {
  const data::Draw draw{steps_.options().seed, static_cast<std::uint64_t>(epoch)};
  order = plan_.arranged(batching().keepsOrder() ? axisRange(0, samples_.count)
                                                 : data::shuffled(samples_.count, draw));
  std::vector<Batch> batches = plan_.split(std::span(order).subspan(done));
  for (Batch& batch : batches) batch.draw = draw;
  return batches;
}

Metrics LossPass::run(std::span<const Batch> batches, Metrics totals, const Listener& listener,
                      const OutcomeSink& sink) const {
  using Clock = std::chrono::steady_clock;
  Turns turns(batches, /*shared=*/network_.mode() == Mode::Inference);
  data::ReadAhead reader(turns.own().size(),
                         [&](std::size_t i) { return gatherPart(turns.own()[i]); });
  Clock::time_point start;
  const auto measure = [&](const Batch& own, const OutcomeSink& ownSink) {
    const Arrays inputs = reader.next();
    const Clock::time_point compiling = Clock::now();
    CompiledStep& step = stepFor(own, inputs);
    start += Clock::now() - compiling;
    const std::vector<Array> results = part_.joined(step.run(inputs), own);
    if (ownSink) loss_->tellOutcomes(own, results, ownSink);
    return loss_->measure(own, results);
  };
  for (const Batch& batch : batches) {
    start = Clock::now();
    Metrics metrics = turns.next(measure, sink);
    const bool trains = network_.mode() == Mode::Training;
    if (trains ? !std::isfinite(metrics.loss) : std::isnan(metrics.loss)) {
      const Arrays inputs = gather(batch);
      blameEmptySample(samples_, batch);
      blameInputs(steps_, requestFor(batch, inputs), samples_, batch, inputs);
      if (trains || listener) diverge(batch, metrics.loss);
    }
    metrics.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    add(totals, metrics);
    if (listener && !listener(totals, metrics)) break;
  }
  return totals;
}

void LossPass::diverge(const Batch& batch, double loss) const {
  const Arrays inputs = gather(batch);
  const bool trains = network_.mode() == Mode::Training;
  std::vector<std::int64_t> numbers;
  for (const std::int64_t sample : batch.samples) numbers.push_back(samples_.numberOf(sample));
  Batch named = batch;
  named.samples = numbers;
  const Culprit culprit =
      findCulprit(steps_, requestFor(batch, inputs), named, inputs, /*backward=*/false);
  throw Diverged(fmt::format("the {}loss is {}{}{}", trains ? "" : "validation ",
                             std::isnan(loss) ? "NaN" : "infinite",
                             culprit.clause.empty() ? "" : ": ", culprit.clause),
                 culprit.isWeight);
}

std::string LossPass::watchBackward(std::int64_t epoch, std::int64_t done) const {
  std::vector<std::int64_t> order;
  const Batch batch = batchesOf(epoch, done, order).front();
  const Arrays inputs = gather(batch);
  return findCulprit(steps_, requestFor(batch, inputs), batch, inputs, /*backward=*/true).clause;
}

void LossPass::tellOutcomes(const OutcomeSink& sink) const {
  if (columnCount() == 0) return;
  std::vector<std::int64_t> order;
  for (const Batch& batch : batchesInOrder(order)) {
    const Arrays inputs = gather(batch);
    loss_->tellOutcomes(batch, stepFor(batch, inputs).run(inputs), sink);
  }
}

Profile LossPass::profile() const {
  std::vector<std::int64_t> order;
  const Batch batch = batchesInOrder(order).front();
  const Arrays inputs = gatherPart(batch);
  return stepFor(batch, inputs).profile(inputs);
}

Arrays LossPass::gradients(const std::vector<std::string>& tensors) const {
  std::vector<std::int64_t> order;
  const Batch batch = batchesInOrder(order).front();
  require(batch.microSize() == samples_.count,
          "gradients are taken over one batch, and the model is fixed at batches of {}, but the "
          "data has {} samples",
          batch.microSize(), samples_.count);
  const ModelGraph& model = network_.model().graph;
  for (const std::string& name : tensors) {
    const Value tensor = model.find(name);
    require(tensor && network_.dependsOn(tensor), "the loss depends on no tensor named '{}'", name);
    require(
        std::ranges::none_of(ModelPart(model, tensor).ops,
                             [&](const ModelOp* op) { return network_.bypasses(op); }),
        "'{}' has no gradient, since the loss reads the scores before the final softmax or sigmoid",
        name);
  }
  const Arrays inputs = gather(batch);
  StepRequest request = requestFor(batch, typesOf(inputs), 1);
  request.gradients = tensors;
  CompiledStep& step = steps_.step(request);
  const std::vector<Array> values = step.run(inputs);
  const std::string_view prefix = popart::reservedGradientPrefix();
  Arrays gradients;
  for (std::size_t i = 0; i < values.size(); ++i)
    gradients[step.graph().outputs[i].substr(prefix.size())] = values[i];
  return gradients;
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

StepRequest LossPass::requestFor(const Batch& batch, TensorTypes inputs,
                                 std::int64_t microBatches) const {
  const auto loss = [this, batch](const Values& results) {
    OutputValues outputs;
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::string& name = network_.outputs()[i];
      outputs[name] = lengths_.layoutOf(name, batch.lengths).samplesFirst(results[i]);
    }
    return loss_->of(outputs, batch);
  };
  return {network_, std::move(inputs), microBatches, loss, loss_->key(batch)};
}

StepRequest LossPass::requestFor(const Batch& batch, const Arrays& inputs) const {
  return requestFor(batch, typesOf(inputs, batch.microBatches), batch.microBatches);
}

CompiledStep& LossPass::stepFor(const Batch& batch, const Arrays& inputs) const {
  const std::int64_t microBatches = part_.of(batch).microBatches;
  return steps_.step(requestFor(batch, typesOf(inputs, microBatches), microBatches));
}

}  // namespace abele::train
