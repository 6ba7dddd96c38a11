#include "graph/ir/lifting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "graph/onnx/names.hpp"

namespace abele {
namespace {

class Lifter {
 public:
  explicit Lifter(OnnxModel& model) : model_(model) { count(model.graph); }

  void liftFromBodiesIn(OnnxGraph& graph) {
    for (OnnxNode& node : graph.nodes) {
      for (auto& [name, attribute] : node.attributes) {
        if (auto* body = std::get_if<std::shared_ptr<const OnnxGraph>>(&attribute))
          *body = std::make_shared<OnnxGraph>(emptied(**body));
      }
    }
  }

 private:
  void count(const OnnxGraph& graph) {
    for (const std::string& name : namesDefinedIn(graph)) ++definitions_[name];
    for (const OnnxNode& node : graph.nodes) {
      for (const OnnxGraph* body : node.subgraphs()) count(*body);
    }
  }

  OnnxGraph emptied(OnnxGraph body) {
    liftFromBodiesIn(body);
    std::vector<OnnxNode> nodes;
    for (OnnxInitializer& stored : std::exchange(body.initializers, {})) {
      const std::string name = stored.name;
      const auto isAmong = [&](const std::vector<OnnxValue>& values) {
        return std::ranges::count(values, name, &OnnxValue::name) > 0;
      };
      if (!isFloat(stored.value.type()) || stored.value.shape().empty() || isAmong(body.inputs)) {
        body.initializers.push_back(std::move(stored));
        continue;
      }
      // A body's output must be its own.
      if (definitions_[name] > 1 || isAmong(body.outputs)) {
        for (int n = 1; !definitions_.emplace(stored.name, 1).second; ++n)
          stored.name = fmt::format("{}.{}", name, n);
        nodes.push_back({"Identity", {stored.name}, {name}});
      }
      model_.graph.initializers.push_back(std::move(stored));
      // Before version 4 of the format every initializer had to be an input too.
      model_.irVersion = std::max<std::int64_t>(model_.irVersion, 4);
    }
    body.nodes.insert(body.nodes.begin(), nodes.begin(), nodes.end());
    return body;
  }

  OnnxModel& model_;
  std::map<std::string, int> definitions_;
};

}  // namespace

void liftInitializers(OnnxModel& model) {
  const auto hasBody = [](const OnnxNode& node) { return !node.subgraphs().empty(); };
  if (std::ranges::any_of(model.graph.nodes, hasBody)) Lifter(model).liftFromBodiesIn(model.graph);
}

}  // namespace abele
