#include "train/gradients.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "popart/session.hpp"
#include "popart/sgd.hpp"
#include "popart/tensornames.hpp"
#include "train/batching.hpp"
#include "train/final_nodes.hpp"
#include "train/losses.hpp"
#include "train/model_edits.hpp"
#include "train/sessions.hpp"

namespace abele::train {
namespace {

class NoUpdate : public popart::Optimizer {
 public:
  NoUpdate() : Optimizer("NoUpdate", {{"lossScaling", 1}}, {}, {}, DataType::UNDEFINED) {}

  std::unique_ptr<Optimizer> clone() const override { return std::make_unique<NoUpdate>(); }
  void propose(WeightUpdate& /*update*/) const override {}
  void apply(WeightUpdate& /*update*/) const override {}

 private:
  std::vector<int> structure() const override { return {}; }
};

std::ptrdiff_t probabilitiesBefore(const std::string& tensor, const OnnxModel& model) {
  return std::ranges::count_if(partComputing(model, {tensor}).graph.nodes, givesProbabilities);
}

std::shared_ptr<popart::Session> compile(const OnnxModel& model, const TensorTypes& inputs,
                                         const std::vector<std::string>& tensors,
                                         const std::set<std::string>& trained,
                                         std::optional<int> threads) {
  popart::SessionOptions options;
  if (threads) options.engineOptions["abele.threads"] = std::to_string(*threads);
  const auto sessionFor = [&](const std::vector<std::string>& anchors,
                              const popart::Optimizer& optimizer) {
    return popart::TrainingSession::createFromOnnxModel(model, {1, anchors},
                                                        outputNames(model).front(), optimizer,
                                                        cpuDevice(), shapeInfo(inputs), options);
  };

  std::vector<std::string> anchors(tensors.size());
  std::ranges::transform(tensors, anchors.begin(), popart::getGradId);
  if (anchors.empty()) {  // Not every weight has a gradient: those do that training would update.
    const auto training = sessionFor({}, popart::ConstSGD(1));
    for (const std::string& name : trained) {
      if (training->hasInfo(popart::getGradId(name))) anchors.push_back(popart::getGradId(name));
    }
    require(!anchors.empty(), "no gradient of the loss reaches a weight that is trained");
  }
  std::shared_ptr<popart::Session> session = sessionFor(anchors, NoUpdate());
  session->prepareDevice();
  return session;
}

void loadWeights(popart::Session& session, const Arrays& weights) {
  popart::WeightsIO io;
  for (const auto& [name, value] : weights) {
    const popart::Tensor* tensor = session.getIr().getMainGraphTensors().find(name);
    if (tensor == nullptr || tensor->tensorType() != popart::TensorType::Variable) continue;
    io.insert(name, {value.bytes(), {value.type(), value.shape()}});
  }
  session.writeWeights(io);
  session.weightsFromHost();
}

}  // namespace

Arrays Gradients::of(const std::vector<std::string>& tensors, Network& network,
                     const Arrays& weights, const Dataset& data) {
  const Samples samples(data, network.model().graph.fedInputs());
  const Batching batching(
      network, samples, samples.count,
      isBuiltInLoss(options_.loss) ? Batching::Outputs::PerSample : Batching::Outputs::Reduced);
  const std::vector<std::int64_t> order = axisRange(0, samples.count);
  const Batch batch = batching.split(order).front();
  require(batch.microSize() == samples.count,
          "gradients are taken over one batch, and the model is fixed at batches of {}, but {} has "
          "{} samples",
          batch.microSize(), data.description(), samples.count);
  const std::unique_ptr<Loss> loss =
      makeLoss(network, batching.sampleType(network.outputs().front()), data, samples, options_);
  Arrays inputs = samples.gather(batch);
  inputs.merge(loss->gather(batch));

  const std::pair key(tensors, microBatchTypes(inputs, 1));
  if (!sessions_.contains(key)) {
    for (const std::string& tensor : tensors) requireInNetwork(tensor, network);
    const OnnxModel model = withWeights(loss->model(batch.size), weights);
    sessions_[key] = compile(model, key.second, tensors, trained_, options_.threads);
  }
  const std::shared_ptr<popart::Session>& session = sessions_.at(key);
  loadWeights(*session, weights);

  const std::vector<std::string> anchors = session->getIr().getDataFlow().anchors();
  const std::vector<Array> values = Step(session, anchors).run(inputs);
  const std::string_view prefix = popart::reservedGradientPrefix();
  Arrays gradients;
  for (std::size_t i = 0; i < anchors.size(); ++i) {
    gradients[anchors[i].substr(prefix.size())] = values[i];
  }
  return gradients;
}

void Gradients::requireInNetwork(const std::string& tensor, const Network& network) const {
  const OnnxGraph& graph = network.model().graph;
  require(computes(network.model(), tensor) ||
              std::ranges::count(graph.inputs, tensor, &OnnxValue::name) > 0 ||
              std::ranges::count(graph.initializers, tensor, &OnnxInitializer::name) > 0,
          "the loss depends on no tensor named '{}'", tensor);
  require(
      probabilitiesBefore(tensor, network.model()) == probabilitiesBefore(tensor, model_),
      "'{}' has no gradient, since the loss reads the scores before the final softmax or sigmoid",
      tensor);
}

}  // namespace abele::train
