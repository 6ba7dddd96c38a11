#include "abele/runner.hpp"

#include <algorithm>
#include <random>

#include "graph/onnx/names.hpp"
#include "train/steps/steps.hpp"

namespace abele {

class Runner::State {
 public:
  State(OnnxModel given, std::optional<int> threads)
      : model(std::move(given)),
        steps(model.parameters, {.seed = std::random_device()(), .threads = threads}) {}

  train::Model model;
  train::Steps steps;
  /// Made by the first run, which reports what is wrong with the model.
  std::optional<train::Network> network;
};

Runner::Runner(OnnxModel model, std::optional<int> threads)
    : state_(std::make_unique<State>(std::move(model), threads)) {}

Runner::Runner(Runner&&) noexcept = default;
Runner& Runner::operator=(Runner&&) noexcept = default;
Runner::~Runner() = default;

std::vector<Array> Runner::run(const Arrays& inputs) {
  const ModelGraph& graph = state_->model.graph;
  std::optional<train::Network>& network = state_->network;
  if (!network)
    network.emplace(state_->model, outputNames(graph.outline()), train::Mode::AsWritten);
  for (const OnnxValue& input : graph.fedInputs()) {
    require(inputs.contains(input.name), "the input '{}' is missing", input.name);
  }
  const std::vector<OnnxValue>& declared = graph.outline().graph.inputs;
  Arrays fed;
  Arrays constants;
  for (const auto& [name, array] : inputs) {
    const auto input = std::ranges::find(declared, name, &OnnxValue::name);
    require(input != declared.end(), "the model has no input '{}'", name);
    require(input->type == array.type(), "the input '{}' must be {}, but is {}", name, input->type,
            array.type());
    if (network->decidesShapes(*input) && array.shape().size() <= 1) {
      constants[name] = array.clone();
    } else {
      fed[name] = array;
    }
  }
  return state_->steps.step({network->withConstants(constants), train::typesOf(fed)}).run(fed);
}

}  // namespace abele
