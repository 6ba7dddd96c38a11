// Trains a FLOAT16 perceptron on the digits from a loss scale that is too small and from one that
// is too large, with and without automatic loss scaling. It measures no time, and so repeats
// exactly.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "abele/trainer.hpp"
#include "popart/ndarraywrapper.hpp"
#include "popart/session.hpp"
#include "popart/sgd.hpp"

namespace abele {
namespace {

constexpr std::int64_t pixels = 64;
constexpr std::int64_t batchSize = 32;
constexpr int epochs = 40;

/// Its weights and activations all have this type, and its input and "logits" are FLOAT.
OnnxModel perceptron(DataType type) {
  OnnxModel model{.opsets = {{"", 17}}};
  OnnxGraph& graph = model.graph;
  std::string last = "image";
  const auto apply = [&](const std::string& op, std::vector<std::string> others,
                         Attributes attributes = {}) {
    others.insert(others.begin(), last);
    last = fmt::format("t{}", graph.nodes.size());
    graph.nodes.push_back({op, std::move(others), {last}, std::move(attributes)});
  };
  apply("Flatten", {});
  apply("Cast", {}, {{"to", static_cast<std::int64_t>(type)}});

  std::mt19937 engine(1);  // NOLINT(cert-msc*): every run starts from the same weights.
  const Shape widths{pixels, 128, 128, 10};
  for (std::size_t i = 1; i < widths.size(); ++i) {
    const Array weight(DataType::DOUBLE, {widths[i - 1], widths[i]});
    const double bound = std::sqrt(6.0 / static_cast<double>(widths[i - 1]));
    std::generate_n(weight.data<double>(), weight.size(),
                    [&] { return bound * (static_cast<double>(engine()) * 0x1p-31 - 1); });
    graph.initializers.push_back({fmt::format("w{}", i), weight.as(type)});
    if (i > 1) apply("Relu", {});
    apply("MatMul", {graph.initializers.back().name});
  }
  graph.nodes.push_back(
      {"Cast", {last}, {"logits"}, {{"to", static_cast<std::int64_t>(DataType::FLOAT)}}});
  graph.nodes.push_back({"SoftmaxCrossEntropyLoss", {"logits", "labels"}, {"loss"}});
  graph.inputs = {{"image", DataType::FLOAT}, {"labels", DataType::INT64}};
  graph.outputs = {{"logits"}};
  return model;
}

void report(DataType type, int log2Scale, bool automatic, const Arrays& data, const Dataset& test) {
  popart::InputShapeInfo shapes;
  shapes.add("image", {DataType::FLOAT, {batchSize, pixels}});
  shapes.add("labels", {DataType::INT64, {batchSize}});
  popart::SessionOptions options;
  options.automaticLossScalingSettings.enabled = automatic;
  const popart::SGD sgd({{"defaultLearningRate", {0.1F, true}},
                         {"lossScaling", {std::ldexp(1.0F, log2Scale), false}}});

  // A run is an epoch, of the samples that fill whole batches.
  const std::int64_t batches = data.at("labels").size() / batchSize;
  const auto session = popart::TrainingSession::createFromOnnxModel(
      perceptron(type), popart::DataFlow(static_cast<int>(batches)), "loss", sgd,
      popart::DeviceManager::createDeviceManager().createCpuDevice(), shapes, options);
  session->prepareDevice();
  session->weightsFromHost();
  popart::ArrayWrapper images(
      Array::copyOf(DataType::FLOAT, {batches, batchSize, pixels}, data.at("image").bytes()));
  popart::ArrayWrapper labels(Array::copyOf(DataType::INT64, {batches, batchSize},
                                            data.at("labels").as(DataType::INT64).bytes()));
  for (int epoch = 0; epoch < epochs; ++epoch) {
    popart::StepIO io({{"image", images}, {"labels", labels}}, {});
    session->run(io);
  }

  double log2Final = log2Scale;
  for (const OnnxInitializer& state : session->getModel(true).graph.initializers) {
    if (state.name == "lossScaleUpdateFactor")
      log2Final += std::log2(state.value.toVector<double>()[0]);
  }
  const Metrics metrics = Trainer(session->getModel()).evaluate(test);
  fmt::print("{:8} {:10} 2^{:<4} 2^{:<4} {:5.1f}%\n", toString(type),
             automatic ? "automatic" : "fixed", log2Scale, log2Final,
             100 * metrics.accuracy.value_or(0));
}

}  // namespace
}  // namespace abele

int main() {
  using abele::DataType;
  const abele::Arrays data = abele::loadNpz(DIGITS "/train.npz");
  const auto test = abele::Dataset::load(DIGITS "/test.npz");
  fmt::print("type     scale      first  last   held-out accuracy\n");
  abele::report(DataType::FLOAT, 0, false, data, test);
  for (const bool automatic : {false, true}) {
    for (const int log2Scale : {-20, 24})
      abele::report(DataType::FLOAT16, log2Scale, automatic, data, test);
  }
}
