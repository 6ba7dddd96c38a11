// What the tests of recomputation and pipelining share: models with annotations, and their runs.

#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "abele/error.hpp"
#include "popart/attributenames.hpp"
#include "popart/sgd.hpp"
#include "popart/tensornames.hpp"
#include "support/random.hpp"
#include "support/small_model.hpp"

namespace abele::test {

using Names = std::vector<std::string>;
using popart::RecomputationType;
using popart::RecomputeType;
using popart::VirtualGraphMode;

/// Layers over tensors of [rows, width], starting from "x". Each method returns its output's name.
class Network {
 public:
  explicit Network(std::int64_t rows = 4, std::int64_t width = 6, DataType type = DataType::FLOAT)
      : rows_(rows), width_(width), type_(type) {
    small.input("x", type, {rows, width});
  }

  /// For the nodes that follow.
  void placeOn(std::int64_t virtualGraph) { marks[popart::sVirtualGraphAttribute] = virtualGraph; }
  void placeOn(std::int64_t virtualGraph, std::int64_t stage) {
    placeOn(virtualGraph);
    marks[popart::sPipelineStageAttribute] = stage;
  }

  /// Further outputs are named after the first, with "/1" and so on.
  std::string node(const std::string& type, Names inputs, Attributes attributes = {},
                   int outputCount = 1) {
    Names outputs{type + std::to_string(small.model.graph.nodes.size())};
    for (int i = 1; i < outputCount; ++i) outputs.push_back(outputs[0] + "/" + std::to_string(i));
    attributes.insert(marks.begin(), marks.end());
    small.node(type, std::move(inputs), outputs, std::move(attributes));
    return outputs[0];
  }

  std::string initializer(Array value) {
    std::string name = "w" + std::to_string(small.model.graph.initializers.size());
    small.initializer(name, std::move(value));
    return name;
  }
  std::string weight(const Shape& shape, double lowest = -0.7, double highest = 0.7) {
    return initializer(random_.array(type_, shape, lowest, highest));
  }
  std::string integers(const Shape& values) {
    return initializer(Array::of<std::int64_t>({std::ssize(values)}, values));
  }

  std::string product(const std::string& x) {
    return node("MatMul", {x, weight({width_, width_})});
  }
  std::string dense(const std::string& x) {
    return node("Tanh",
                {node("Gemm", {x, weight({width_, width_}), weight({width_})}, {{"transB", 1}})});
  }
  std::string dropout(const std::string& x) {
    return node("Dropout", {x}, {{"ratio", 0.25}, {"training_mode", 1}}, 2);
  }
  std::string batchNorm(const std::string& x) {
    const auto perChannel = [&] { return weight({width_}, 0.5, 1); };
    return node("BatchNormalization", {x, perChannel(), perChannel(), perChannel(), perChannel()},
                {{"training_mode", 1}}, 3);
  }
  /// A view that strides cannot express.
  std::string shuffled(const std::string& x) {
    return node("Reshape", {node("Transpose", {x}), integers({rows_, width_})});
  }
  std::string checkpoint(const std::string& x) {
    return node("Identity", {x}, marked(RecomputeType::Checkpoint));
  }
  static Attributes marked(RecomputeType type) {
    return {{popart::sRecomputeOutputAttribute, static_cast<std::int64_t>(type)}};
  }

  /// Ends the model with the cross entropy of the input "labels".
  void classify(const std::string& x) {
    small.input("labels", DataType::INT64, {rows_});
    loss = node("SoftmaxCrossEntropyLoss", {x, "labels"});
  }

  /// The same for each call with the same count.
  Arrays inputs(std::int64_t microBatches) const {
    Random random(microBatches);
    Arrays arrays{{"x", random.array(type_, {microBatches, rows_, width_})}};
    if (small.model.graph.inputs.size() > 1) {
      arrays["labels"] = random.array(DataType::INT64, {microBatches, rows_}, 0, width_);
    }
    return arrays;
  }

  SmallModel small;
  std::string loss;
  /// The attributes that each new node gets.
  Attributes marks;

 private:
  std::int64_t rows_;
  std::int64_t width_;
  DataType type_;
  Random random_{1};
};

/// A way to run a network. One without a loss is run for inference.
struct Trial {
  Network network = Network();
  popart::AnchorReturnTypeMap anchors;
  int batches = 1;
  int ipus = 1;
  popart::SessionOptions options;
  popart::SGD optimizer{
      {{"defaultLearningRate", {0.125F, false}}, {"defaultMomentum", {0.5F, true}}}};

  Trial& anchor(const std::string& id, const popart::AnchorReturnType& type = {"All"}) {
    anchors.emplace(id, type);
    return *this;
  }
  Trial& accumulating(std::int64_t factor) {
    options.enableGradientAccumulation = true;
    options.accumulationFactor = factor;
    return *this;
  }
  Trial pipelined(int ipuCount, VirtualGraphMode mode = VirtualGraphMode::Manual) const {
    Trial other = *this;
    other.ipus = ipuCount * options.getGlobalReplicationFactor();
    other.options.enablePipelining = true;
    other.options.virtualGraphMode = mode;
    return other;
  }
  Trial recomputing(RecomputationType type) const {
    Trial other = *this;
    other.options.autoRecomputation = type;
    return other;
  }

  std::unique_ptr<popart::Session> session() const {
    const auto device = popart::DeviceManager::createDeviceManager().acquireAvailableDevice(ipus);
    const OnnxModel& model = network.small.model;
    if (network.loss.empty()) {
      return popart::InferenceSession::createFromOnnxModel(model, {batches, anchors}, device, {},
                                                           options);
    }
    return popart::TrainingSession::createFromOnnxModel(model, {batches, anchors}, network.loss,
                                                        optimizer, device, {}, options);
  }

  Arrays inputs() const {
    return network.inputs(batches * options.getAccumulationFactor() *
                          options.getGlobalReplicationFactor());
  }

  /// The anchors of the last run, and then the weights and the optimizer's state.
  Arrays outcome(int runs = 2) const {
    const auto ready = prepared(session());
    ready->setRandomSeed(7);
    Arrays results;
    for (int i = 0; i < runs; ++i) results = run(*ready, inputs());
    results.merge(weightsOf(*ready));
    return results;
  }

  std::int64_t plannedBytes() const {
    const MemorySummary memory = prepared(session())->getMemorySummary();
    return memory.persistentBytes + memory.temporaryBytes;
  }
};

inline void expectSameBits(const Arrays& actual, const Arrays& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (const auto& [id, value] : expected) {
    const Array& other = actual.at(id);
    EXPECT_TRUE(std::equal(other.bytes(), other.bytes() + other.byteSize(), value.bytes(),
                           value.bytes() + value.byteSize()))
        << id << " is " << testing::PrintToString(other.toVector<double>()) << ", and not "
        << testing::PrintToString(value.toVector<double>());
  }
}

inline void expectRefused(const Trial& trial, const std::string& part) {
  EXPECT_THAT([&] { trial.session(); }, testing::ThrowsMessage<Error>(testing::HasSubstr(part)));
}

/// The session's ops of one type in the order of the schedule, each as `describe` gives it.
template <class Describe>
auto opsOfType(const Trial& trial, const std::string& type, Describe describe) {
  const auto session = trial.session();
  std::vector<decltype(describe(popart::Op::Settings()))> described;
  for (const popart::Op* op : session->getIr().getOpSchedule()) {
    if (op->opid.type == type) described.push_back(describe(op->settings));
  }
  return described;
}

}  // namespace abele::test
