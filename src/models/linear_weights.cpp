#include "models/linear_weights.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "graph/onnx/names.hpp"

namespace abele::models {
namespace {

using Numbers = std::vector<double>;

/// Empty if the node has no such list.
Numbers numbersOf(const OnnxNode& node, std::string_view name) {
  const auto found = node.attributes.find(name);
  const auto* list =
      found == node.attributes.end() ? nullptr : std::get_if<Numbers>(&found->second);
  return list == nullptr ? Numbers() : *list;
}

/// Whether the second half is the negative of the first.
bool isMirrored(const Numbers& numbers) {
  const auto middle = numbers.begin() + std::ssize(numbers) / 2;
  return std::equal(numbers.begin(), middle, middle, numbers.end(),
                    [](double a, double b) { return a == -b; });
}

/// A linear node's numbers, as a layer and the coefficients that turn its scores into the node's.
struct LinearLayer {
  explicit LinearLayer(const OnnxNode& node)
      : rows(numbersOf(node, "coefficients")), intercepts(numbersOf(node, "intercepts")) {
    if (node.type == "LinearClassifier" && intercepts.size() == 2 && isMirrored(rows) &&
        isMirrored(intercepts)) {
      // A model of two classes has one score, which the converter writes with both signs.
      rows.erase(rows.begin(), rows.begin() + std::ssize(rows) / 2);
      intercepts.erase(intercepts.begin());
      passing = {-1, 1};
    } else if (fits()) {
      passing.resize(intercepts.size() * intercepts.size());
      for (std::size_t i = 0; i < passing.size(); i += intercepts.size() + 1) passing[i] = 1;
    }
  }

  bool fits() const {
    return !intercepts.empty() && !rows.empty() && rows.size() % intercepts.size() == 0;
  }

  /// [features, scores].
  Array matrix() const {
    const std::int64_t scores = std::ssize(intercepts);
    const std::int64_t features = std::ssize(rows) / scores;
    Numbers columns(rows.size());
    for (std::int64_t i = 0; i < std::ssize(rows); ++i)
      columns[i % features * scores + i / features] = rows[i];
    return Array::of({features, scores}, columns).as(DataType::FLOAT);
  }

  Numbers rows;
  Numbers intercepts;
  Numbers passing;
};

bool isLinearModel(const OnnxNode& node) {
  return node.domain == "ai.onnx.ml" && node.inputs.size() == 1 &&
         (node.type == "LinearClassifier" || node.type == "LinearRegressor");
}

}  // namespace

OnnxModel withLinearWeightsStored(OnnxModel model) {
  OnnxGraph& graph = model.graph;
  if (std::ranges::none_of(graph.nodes, isLinearModel)) return model;
  // Converters state an old opset, or none, where no node needs one. Add broadcasts from 7 on.
  if (std::ranges::count(graph.nodes, "", &OnnxNode::domain) == 0) {
    model.opsets[""] = std::max<std::int64_t>(model.opsets[""], 7);
  }
  model.irVersion = std::max<std::int64_t>(model.irVersion, 4);
  std::set<std::string> names = namesDefinedWithin(graph);

  for (OnnxNode& node : std::exchange(graph.nodes, {})) {
    const auto fresh = [&](std::string_view role) {
      const std::string wanted =
          fmt::format("{}.{}", node.name.empty() ? node.type : node.name, role);
      std::string name = wanted;
      for (int n = 1; !names.insert(name).second; ++n) name = fmt::format("{}.{}", wanted, n);
      return name;
    };
    const auto store = [&](std::string_view role, const Array& value) {
      return graph.initializers.emplace_back(OnnxInitializer{fresh(role), value}).name;
    };
    const auto apply = [&](OnnxNode before, std::string_view result) {
      before.inputs.insert(before.inputs.begin(), node.inputs[0]);
      node.inputs = before.outputs = std::vector{fresh(result)};
      graph.nodes.push_back(std::move(before));
    };
    const LinearLayer layer(node);
    // A node that only passes scores on has been through this before.
    if (isLinearModel(node) && layer.fits() && layer.passing != numbersOf(node, "coefficients")) {
      const Array bias =
          Array::of({std::ssize(layer.intercepts)}, layer.intercepts).as(DataType::FLOAT);
      apply({.type = "Cast", .attributes = {{"to", static_cast<std::int64_t>(DataType::FLOAT)}}},
            "features");
      apply({.type = "MatMul", .inputs = {store("coefficients", layer.matrix())}}, "products");
      // A model that was fitted without intercepts has zeros.
      if (layer.intercepts != Numbers(layer.intercepts.size())) {
        apply({.type = "Add", .inputs = {store("intercepts", bias)}}, "scores");
      }
      node.attributes["coefficients"] = layer.passing;
      node.attributes["intercepts"] = Numbers(layer.passing.size() / layer.intercepts.size());
    }
    graph.nodes.push_back(std::move(node));
  }
  return model;
}

}  // namespace abele::models
