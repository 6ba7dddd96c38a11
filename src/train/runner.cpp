#include "abele/runner.hpp"

#include <algorithm>
#include <list>
#include <set>

#include "core/error.hpp"
#include "popart/ir/import.hpp"
#include "popart/ir/inline_calls.hpp"
#include "popart/session.hpp"
#include "train/model_edits.hpp"
#include "train/sessions.hpp"

namespace abele {
namespace {

constexpr std::size_t mostVersions = 32;

/// All that a compiled version depends on.
struct Signature {
  train::TensorTypes types;
  /// The bytes of the inputs that are compiled in.
  std::map<std::string, std::string> values;

  bool operator==(const Signature&) const = default;
};

}  // namespace

class Runner::State {
 public:
  State(OnnxModel model, std::optional<int> threads)
      : model_(inlineCalls(std::move(model))),
        decidingShapes_(staticInputsOf(model_.graph, model_.opsets)) {
    options_.constantWeights = false;
    if (threads) options_.engineOptions["abele.threads"] = std::to_string(*threads);
  }

  const train::Step& versionFor(const Arrays& inputs) {
    const Signature signature = signatureOf(inputs);
    const auto found = std::ranges::find(versions_, signature, &Version::first);
    if (found == versions_.end()) {
      versions_.emplace_front(signature, compile(inputs, signature));
      if (versions_.size() > mostVersions) versions_.pop_back();
    } else {
      versions_.splice(versions_.begin(), versions_, found);
    }
    return versions_.front().second;
  }

 private:
  using Version = std::pair<Signature, train::Step>;

  Signature signatureOf(const Arrays& inputs) const {
    Signature signature;
    for (const auto& [name, array] : inputs) {
      signature.types[name] = {array.type(), array.shape()};
      // Anything larger is data. Compiling it in would only hide that a shape depends on it.
      if (decidingShapes_.contains(name) && array.shape().size() <= 1) {
        signature.values[name].assign(reinterpret_cast<char*>(array.bytes()), array.byteSize());
      }
    }
    return signature;
  }

  train::Step compile(const Arrays& inputs, const Signature& signature) {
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
      if (signature.values.contains(name)) {
        graph.initializers.push_back({name, array.clone()});
      } else {
        shapes.add(name, {array.type(), array.shape()});
      }
    }

    const std::vector<std::string> outputs = train::outputNames(model);
    const std::shared_ptr<popart::Session> session = popart::InferenceSession::createFromOnnxModel(
        std::move(model), popart::DataFlow(1, outputs),
        popart::DeviceManager::createDeviceManager().createCpuDevice(), shapes, options_);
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
