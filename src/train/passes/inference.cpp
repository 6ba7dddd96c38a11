#include "train/passes/inference.hpp"

#include "core/shape.hpp"
#include "data/read_ahead.hpp"
#include "train/steps/batching.hpp"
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

Arrays predictWhole(Steps& steps, const Network& network, const Arrays& inputs) {
  const std::vector<Array> outputs = steps.step({network, typesOf(inputs)}).run(inputs);
  Arrays results;
  for (std::size_t i = 0; i < outputs.size(); ++i) results[network.outputs()[i]] = outputs[i];
  return results;
}

}  // namespace

Arrays predict(Steps& steps, const Network& network, const Dataset& data,
               std::optional<std::int64_t> batchSize) {
  if (network.runsWhole()) return predictWhole(steps, network, wholeInputs(network, data));
  const Samples samples = samplesToPredict(steps, network, data, batchSize);
  if (samples.isOneSample()) return predictWhole(steps, network, samples.gather({Shape{0}, 1}));
  const Batching batching(network, samples, batchSize, Batching::Outputs::PerSample);
  Arrays results;
  for (const std::string& name : network.outputs()) {
    const OutputLayout& layout = batching.layoutOf(name);
    results[name] = Array(layout.single.type, layout.shapeFor(samples.count));
  }
  const std::vector<std::int64_t> order = axisRange(0, samples.count);
  const std::vector<Batch> batches = batching.split(order);
  data::ReadAhead reader(batches.size(), [&](std::size_t i) { return samples.gather(batches[i]); });
  for (const Batch& batch : batches) {
    const Arrays inputs = reader.next();
    const std::vector<Array> outputs = steps.step({network, typesOf(inputs)}).run(inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::string& name = network.outputs()[i];
      batching.layoutOf(name).place(outputs[i], std::ssize(batch.samples), results[name],
                                    batch.samples.front());
    }
  }
  warnOfSpoiltOutputs(samples, results);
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
