#include "train/passes/inference.hpp"

#include <algorithm>

#include "core/shape.hpp"
#include "data/read_ahead.hpp"
#include "train/steps/batching.hpp"

namespace abele::train {
namespace {

Arrays predictWhole(Steps& steps, const Network& network, const Dataset& data) {
  Arrays inputs;
  for (const OnnxValue& input : network.inputs()) {
    const Samples samples(data, {input});
    const std::vector<std::int64_t> order = axisRange(0, samples.count);
    inputs.merge(samples.gather({order, samples.count}));
  }
  const std::vector<Array> outputs = steps.step({network, typesOf(inputs)}).run(inputs);
  Arrays results;
  for (std::size_t i = 0; i < outputs.size(); ++i) results[network.outputs()[i]] = outputs[i];
  return results;
}

}  // namespace

Arrays predict(Steps& steps, const Network& network, const Dataset& data,
               std::optional<std::int64_t> batchSize) {
  if (network.runsWhole()) return predictWhole(steps, network, data);
  const Samples samples(data, network.inputs());
  const Batching batching(network, samples, batchSize, Batching::Outputs::PerSample);
  Arrays results;
  for (const std::string& name : network.outputs()) {
    const auto& [type, shape] = batching.sampleType(name);
    results[name] = Array(type, data::batchShape(shape, samples.count));
  }
  const std::vector<std::int64_t> order = axisRange(0, samples.count);
  const std::vector<Batch> batches = batching.split(order);
  data::ReadAhead reader(batches.size(), [&](std::size_t i) { return samples.gather(batches[i]); });
  for (const Batch& batch : batches) {
    const Arrays inputs = reader.next();
    const std::vector<Array> outputs = steps.step({network, typesOf(inputs)}).run(inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::size_t width = outputs[i].byteSize() / batch.size;
      std::copy_n(outputs[i].bytes(), batch.samples.size() * width,
                  results[network.outputs()[i]].bytes() + batch.samples.front() * width);
    }
  }
  return results;
}

Profile profilePrediction(Steps& steps, const Network& network, const Dataset& data,
                          std::optional<std::int64_t> batchSize) {
  const Samples samples(data, network.inputs());
  const Batching batching(network, samples, batchSize, Batching::Outputs::PerSample);
  const std::vector<std::int64_t> order = axisRange(0, samples.count);
  const Arrays inputs = samples.gather(batching.split(order).front());
  return steps.step({network, typesOf(inputs)}).profile(inputs);
}

}  // namespace abele::train
