#include "train/passes.hpp"

#include <algorithm>
#include <chrono>

#include "core/shape.hpp"
#include "train/profiling.hpp"

namespace abele::train {
namespace {

void add(Metrics& totals, const Metrics& part) {
  totals.samples += part.samples;
  totals.terms += part.terms;
  const double share = static_cast<double>(part.terms) / std::max<std::int64_t>(totals.terms, 1);
  const auto mean = [&](double old, double now) { return old * (1 - share) + now * share; };
  totals.loss = mean(totals.loss, part.loss);
  if (part.accuracy) totals.accuracy = mean(totals.accuracy.value_or(0), *part.accuracy);
}

}  // namespace

LossPass::LossPass(Sessions& sessions, Network& network, const Dataset& data,
                   const TrainerOptions& options)
    : sessions_(sessions),
      network_(network),
      samples_(data, network.model().graph.fedInputs()),
      batching_(
          network, samples_, options.batchSize,
          isBuiltInLoss(options.loss) ? Batching::Outputs::PerSample : Batching::Outputs::Reduced,
          network.mode() == Mode::Training ? microBatchCount(options) : 1),
      loss_(makeLoss(network, batching_.sampleType(network.outputs().front()), data, samples_.count,
                     options)) {
  const std::vector<std::int64_t> order = axisRange(0, samples_.count);
  const std::vector<Batch> batches = batching_.split(order);
  stepFor(batches.front(), gather(batches.front()));
  if (batches.size() > 1) stepFor(batches.back(), gather(batches.back()));
}

Metrics LossPass::run(std::span<const std::int64_t> order,
                      const std::function<bool(const Metrics&)>& goOn) const {
  using Clock = std::chrono::steady_clock;
  Metrics totals;
  for (const Batch& batch : batching_.split(order)) {
    const Clock::time_point start = Clock::now();
    const Arrays inputs = gather(batch);
    const std::vector<Array> outputs = stepFor(batch, inputs).run(inputs);

    add(totals, loss_->measure(batch, outputs));
    totals.seconds += std::chrono::duration<double>(Clock::now() - start).count();
    if (goOn && !goOn(totals)) break;
  }
  return totals;
}

Metrics LossPass::runInOrder() const { return run(axisRange(0, samples_.count)); }

Profile LossPass::profile() const {
  const std::vector<std::int64_t> order = axisRange(0, samples_.count);
  const Batch batch = batching_.split(order).front();
  const Arrays inputs = gather(batch);
  return profileOf(stepFor(batch, inputs), inputs);
}

Arrays LossPass::gather(const Batch& batch) const {
  Arrays inputs = samples_.gather(batch);
  inputs.merge(loss_->gather(batch));
  return inputs;
}

const Step& LossPass::stepFor(const Batch& batch, const Arrays& inputs) const {
  return sessions_.step(network_, inputs, batch.microBatches,
                        [&] { return loss_->model(batch.microSize()); });
}

namespace {

Arrays predictWhole(Sessions& sessions, const Network& network, const Dataset& data) {
  Arrays inputs;
  for (const OnnxValue& input : network.model().graph.fedInputs()) {
    const Samples samples(data, {input});
    const std::vector<std::int64_t> order = axisRange(0, samples.count);
    inputs.merge(samples.gather({order, samples.count}));
  }
  const std::vector<Array> outputs =
      sessions.step(network, inputs, 1, [&] { return network.model(); }).run(inputs);
  Arrays results;
  for (std::size_t i = 0; i < outputs.size(); ++i) results[network.outputs()[i]] = outputs[i];
  return results;
}

}  // namespace

Arrays predict(Sessions& sessions, Network& network, const Dataset& data,
               std::optional<std::int64_t> batchSize) {
  if (network.runsWhole()) return predictWhole(sessions, network, data);
  const Samples samples(data, network.model().graph.fedInputs());
  const Batching batching(network, samples, batchSize, Batching::Outputs::PerSample);
  Arrays results;
  for (const std::string& name : network.outputs()) {
    const auto& [type, shape] = batching.sampleType(name);
    results[name] = Array(type, batchShape(shape, samples.count));
  }
  const std::vector<std::int64_t> order = axisRange(0, samples.count);
  for (const Batch& batch : batching.split(order)) {
    const Arrays inputs = samples.gather(batch);
    const std::vector<Array> outputs =
        sessions.step(network, inputs, 1, [&] { return network.model(); }).run(inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::size_t width = outputs[i].byteSize() / batch.size;
      std::copy_n(outputs[i].bytes(), batch.samples.size() * width,
                  results[network.outputs()[i]].bytes() + batch.samples.front() * width);
    }
  }
  return results;
}

Profile profilePrediction(Sessions& sessions, Network& network, const Dataset& data,
                          std::optional<std::int64_t> batchSize) {
  const Samples samples(data, network.model().graph.fedInputs());
  const Batching batching(network, samples, batchSize, Batching::Outputs::PerSample);
  const std::vector<std::int64_t> order = axisRange(0, samples.count);
  const Arrays inputs = samples.gather(batching.split(order).front());
  return profileOf(sessions.step(network, inputs, 1, [&] { return network.model(); }), inputs);
}

}  // namespace abele::train
