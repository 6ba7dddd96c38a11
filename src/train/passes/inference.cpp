#include "train/passes/inference.hpp"

#include "core/shape.hpp"
#include "data/read_ahead.hpp"
#include "train/options/table.hpp"
#include "train/passes/batch_plan.hpp"
#include "train/steps/finite_data.hpp"
#include "train/steps/sample_axes.hpp"

namespace abele::train {
namespace {

Arrays wholeInputs(const Network& network, const Dataset& data) {
  Arrays inputs;
  for (const OnnxValue& input : network.inputs()) {
    const Samples samples(data, {input});
    const std::vector<std::int64_t> order = axisRange(0, samples.count);
    inputs.merge(samples.gather({order, samples.count}));
  }
  return inputs;
}

Samples samplesToPredict(const Steps& steps, const Network& network, const Dataset& data,
                         std::optional<std::int64_t> batchSize) {
  TrainerOptions options = steps.options();
  options.batchSize = batchSize;
  return samplesFor(network, data, options);
}

/// Whether the size of some output depends on data. It then speaks of all the samples at once.
bool hasLiveOutput(const Network& network, const Samples& samples,
                   std::optional<std::int64_t> batchSize) {
  const std::int64_t size = std::min(batchSize.value_or(defaults::batchSize), samples.count);
  const auto trial =
      network.trial(samples, samples.declaredBatch.value_or(std::max<std::int64_t>(size, 2)));
  if (trial->liveOutputs.empty()) return false;
  require(samples.lengths.empty(),
          "the size of '{}' depends on data, so padding would become a part of it; give samples of "
          "one length",
          trial->liveOutputs.front());
  require(samples.declaredBatch.value_or(samples.count) == samples.count,
          "the size of '{}' depends on data, so the results of several batches cannot be joined; "
          "give the {} samples that the model is fixed at, and not {}",
          trial->liveOutputs.front(), samples.declaredBatch.value_or(0), samples.count);
  return true;
}

RaggedArrays predictWhole(Steps& steps, const Network& network, const Arrays& inputs) {
  const std::vector<Array> outputs = steps.step({network, typesOf(inputs)}).run(inputs);
  RaggedArrays results;
  for (std::size_t i = 0; i < outputs.size(); ++i) results[network.outputs()[i]] = outputs[i];
  return results;
}

}  // namespace

RaggedArrays predict(Steps& steps, const Network& network, const Dataset& data,
                     std::optional<std::int64_t> batchSize, PaddingJudge& judge) {
  if (network.runsWhole()) return predictWhole(steps, network, wholeInputs(network, data));
  const Samples samples = samplesToPredict(steps, network, data, batchSize);
  if (samples.isOneSample()) return predictWhole(steps, network, samples.gather({Shape{0}, 1}));
  if (hasLiveOutput(network, samples, batchSize))
    return predictWhole(steps, network,
                        samples.gather({axisRange(0, samples.count), samples.count}));
  const auto divide = [&](const Samples& some) {
    return Batching(network, some, batchSize, Batching::Outputs::PerSample);
  };
  const Batching batching = divide(samples);
  const Lengths lengths(network, samples, batching);
  const BatchPlan plan(samples, divide, lengths,
                       judge.judge(network, data, samples, batching, lengths).indices);
  Arrays arrays;
  std::map<std::string, std::vector<Array>> lists;
  for (const std::string& name : network.outputs()) {
    const OutputLayout& layout = batching.layoutOf(name);
    if (lengths.cuts(name)) {
      lists[name].resize(samples.count);
    } else {
      arrays[name] = Array(layout.single.type, layout.shapeFor(samples.count));
    }
  }
  const auto keep = [&](const std::string& name, const Array& values, const Batch& batch) {
    const OutputLayout& layout = batching.layoutOf(name);
    const std::int64_t count = std::ssize(batch.samples);
    if (!lengths.isRagged())
      return layout.place(values, count, arrays[name], batch.samples.front());
    for (std::int64_t i = 0; i < count; ++i) {
      const Array sample =
          lengths.sampleOf(name, values, batch.lengths, i, lengths.own(batch.samples[i]));
      if (lists.contains(name)) {
        lists[name][batch.samples[i]] = sample;
      } else {
        layout.place(sample, 1, arrays[name], batch.samples[i]);
      }
    }
  };

  const std::vector<std::int64_t> order = plan.arranged(axisRange(0, samples.count));
  const std::vector<Batch> batches = plan.split(order);
  data::ReadAhead reader(batches.size(), [&](std::size_t i) { return samples.gather(batches[i]); });
  for (const Batch& batch : batches) {
    const Arrays inputs = reader.next();
    const std::vector<Array> outputs = steps.step({network, typesOf(inputs)}).run(inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) keep(network.outputs()[i], outputs[i], batch);
  }
  warnOfSpoiltOutputs(samples, arrays);
  RaggedArrays results(arrays.begin(), arrays.end());
  for (auto& [name, list] : lists) results[name] = std::move(list);
  return results;
}

Profile profilePrediction(Steps& steps, const Network& network, const Dataset& data,
                          std::optional<std::int64_t> batchSize) {
  const Samples samples = samplesToPredict(steps, network, data, batchSize);
  const Batching batching(network, samples, batchSize, Batching::Outputs::PerSample);
  const std::vector<std::int64_t> order = axisRange(0, samples.count);
  const Arrays inputs = samples.gather(batching.split(order).front());
  return steps.step({network, typesOf(inputs)}).profile(inputs);
}

}  // namespace abele::train
