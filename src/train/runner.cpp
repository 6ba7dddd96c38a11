#include "abele/runner.hpp"

#include <algorithm>
#include <list>
#include <set>

#include "core/error.hpp"
#include "popart/session.hpp"
#include "train/model_edits.hpp"
#include "train/sessions.hpp"

namespace abele {
namespace {

constexpr std::size_t mostVersions = 32;

/// All that a compiled version depends on.
using Signature = std::pair<train::TensorTypes, train::ValuesKey>;

}  // namespace

class Runner::State {
 public:
  State(OnnxModel model, std::optional<int> threads)
      : model_(std::move(model)), decidingShapes_(train::inputsDecidingShapes(model_)) {
    options_.constantWeights = false;
    if (threads) options_.engineOptions["abele.threads"] = std::to_string(*threads);
  }

  const train::Step& versionFor(const Arrays& inputs) {
    train::TensorTypes types;
    Arrays fixed;
    for (const auto& [name, array] : inputs) {
      types[name] = {array.type(), array.shape()};
      if (decidingShapes_.contains(name) && array.shape().size() <= 1) fixed[name] = array.clone();
    }
    const Signature signature(types, train::keyOf(fixed));
    const auto found = std::ranges::find(versions_, signature, &Version::first);
    if (found == versions_.end()) {
      versions_.emplace_front(signature, compile(inputs, fixed));
      if (versions_.size() > mostVersions) versions_.pop_back();
    } else {
      versions_.splice(versions_.begin(), versions_, found);
    }
    return versions_.front().second;
  }

 private:
  using Version = std::pair<Signature, train::Step>;

  train::Step compile(const Arrays& inputs, Arrays constants) {
    OnnxModel model = model_;
    OnnxGraph& graph = model.graph;
    for (const OnnxValue& input : graph.fedInputs()) {
      require(inputs.contains(input.name), "the input '{}' is missing", input.name);
    }
    popart::InputShapeInfo shapes;
    for (const auto& [name, array] : inputs) {
      const auto input = std::ranges::find(graph.inputs, name, &OnnxValue::name);
      require(input != graph.inputs.end(), "the model has no input '{}'", name);
      require(input->type == array.type(), "the input '{}' must be {}, but is {}", name,
              input->type, array.type());
      std::erase_if(graph.initializers, [&](const auto& each) { return each.name == input->name; });
      if (!constants.contains(name)) shapes.add(name, {array.type(), array.shape()});
    }
    constants.merge(train::weightsOf(model));
    model = train::withConstants(std::move(model), constants);

    const std::vector<std::string> outputs = outputNames(model);
    const std::shared_ptr<popart::Session> session = popart::InferenceSession::createFromOnnxModel(
        std::move(model), popart::DataFlow(1, outputs), train::cpuDevice(), shapes, options_);
    if (const auto sibling = latest_.lock()) session->shareWeightsWith(*sibling);
    session->prepareDevice();
    latest_ = session;
    return {session, outputs};
  }

  OnnxModel model_;
  std::set<std::string> decidingShapes_;
  popart::SessionOptions options_;
  /// The most recently used comes first.
  std::list<Version> versions_;
  std::weak_ptr<popart::Session> latest_;
};

Runner::Runner(OnnxModel model, std::optional<int> threads)
    : state_(std::make_unique<State>(std::move(model), threads)) {}

Runner::Runner(Runner&&) noexcept = default;
Runner& Runner::operator=(Runner&&) noexcept = default;
Runner::~Runner() = default;

std::vector<Array> Runner::run(const Arrays& inputs) {
  return state_->versionFor(inputs).run(inputs);
}

}  // namespace abele
