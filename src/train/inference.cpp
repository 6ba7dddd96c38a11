#include "train/inference.hpp"

#include <algorithm>

#include "core/shape.hpp"
#include "data/read_ahead.hpp"
#include "train/batching.hpp"
#include "train/step.hpp"

namespace abele::train {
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
  const std::vector<Batch> batches = batching.split(order);
  ReadAhead reader(batches.size(), [&](std::size_t i) { return samples.gather(batches[i]); });
  for (const Batch& batch : batches) {
    const Arrays inputs = reader.next();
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
