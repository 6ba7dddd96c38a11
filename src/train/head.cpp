#include "train/head.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "graph/onnx/ties.hpp"
#include "graph/onnx/value_info.hpp"
#include "models/weight_draws.hpp"
#include "train/final_nodes.hpp"
#include "train/fixed_values.hpp"
#include "train/losses.hpp"
#include "train/model_edits.hpp"
#include "train/stored_tensors.hpp"

namespace abele::train {
namespace {

std::string describe(const OnnxNode& node) {
  return fmt::format("the {} node '{}'", node.type, labelOf(node));
}

bool isLayer(const OnnxNode& node) {
  return node.inputs.size() >= 2 && isOneOf(node, {"Gemm", "MatMul", "Conv"});
}

/// Whether it works for any number of classes, and keeps them apart.
bool keepsClasses(const OnnxNode& node) {
  return !node.inputs.empty() &&
         (onlyConverts(node) || givesProbabilities(node) || node.type.ends_with("Pool") ||
          isOneOf(node, {"Dropout", "ReduceMean", "Relu", "Resize", "Upsample"}));
}

/// An input of the node that makes a tensor. Unlike a pointer, it survives edits of the graph.
struct Slot {
  std::string maker;
  std::size_t index;

  std::string& in(OnnxGraph& graph) const {
    OnnxNode* node = producerOf(maker, graph);
    require(node != nullptr && index < node->inputs.size(),
            "cannot replace the model's head: '{}' is not the output of one node", maker);
    return node->inputs[index];
  }
};

/// Others may read the old value, as they do a tied weight. If none does, the new one gets its
/// name.
std::string replaceInput(OnnxModel& model, const Slot& slot, const std::string& name, Array value) {
  dropIfUnread(std::exchange(slot.in(model.graph), ""), model.graph);
  const std::string own = unusedName(name, model.graph);
  addInitializer(model, {own, std::move(value)});
  return slot.in(model.graph) = own;
}

/// The way back from an output, as far as scores can be followed.
struct Trail {
  const OnnxNode* end = nullptr;
  std::vector<Slot> biases;

  Trail(std::string tensor, const OnnxGraph& graph) {
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      if (std::ranges::count(node->outputs, tensor) == 0) continue;
      std::size_t scores = 0;
      const auto isStored = [&](int i) { return findStored(node->inputs[i], graph).has_value(); };
      if (node->type == "Add" && node->inputs.size() == 2 && isStored(0) != isStored(1)) {
        scores = isStored(0) ? 1 : 0;
        biases.push_back({tensor, 1 - scores});
      } else if (!keepsClasses(*node)) {
        end = &*node;
        return;
      }
      tensor = node->inputs[scores];
    }
  }
};

/// Changes the number of classes in the shapes that a model states behind its head.
class Reclassing {
 public:
  Reclassing(OnnxModel& model, std::int64_t before, std::int64_t after)
      : model_(model), graph_(model.graph), before_(before), after_(after) {}

  /// `axis` is that of the classes in `scores`. Returns the tensors that depend on those.
  std::set<std::string> run(const std::string& scores, std::int64_t axis) {
    std::map<std::string, std::int64_t> axes{{scores, axis}};
    for (const OnnxNode& node : std::vector(graph_.nodes)) {
      const auto input =
          std::ranges::find_if(node.inputs, [&](auto& x) { return axes.contains(x); });
      if (input == node.inputs.end()) continue;
      const std::int64_t likely = axisBehind(node, axes.at(*input));
      for (const std::string& output : node.outputs) axes.emplace(output, likely);
      axes.erase("");
      const std::size_t sizes = node.type == "Reshape" ? 1 : node.type == "Resize" ? 3 : 0;
      if (sizes > 0 && sizes < node.inputs.size() && input == node.inputs.begin()) {
        changeSizes({node.outputs.front(), sizes}, likely, /*isWholeShape=*/true);
      }
    }
    for (OnnxValue& output : graph_.outputs) {
      if (!axes.contains(output.name) || !output.shape) continue;
      Shape shape;
      for (const OnnxDimension& each : *output.shape) shape.push_back(each.size.value_or(-1));
      if (const auto at = findClasses(shape, axes.at(output.name), 1, output.name)) {
        (*output.shape)[*at].size = after_;
      }
    }
    std::set<std::string> tensors;
    for (const auto& entry : axes) tensors.insert(entry.first);
    return tensors;
  }

 private:
  static std::int64_t axisBehind(const OnnxNode& node, std::int64_t axis) {
    const Shape order = attributeOr(node, "perm", Shape());
    const auto moved = std::ranges::find(order, axis < 0 ? axis + std::ssize(order) : axis);
    return moved == order.end() ? axis : moved + 1 == order.end() ? -1 : moved - order.begin();
  }

  /// The entry from `first` on that counts classes, if any does. `likely` decides among several.
  std::optional<std::int64_t> findClasses(const Shape& shape, std::int64_t likely,
                                          std::int64_t first, const std::string& tensor) const {
    if (likely < 0) likely += std::ssize(shape);
    Shape found;
    for (std::int64_t i = first; i < std::ssize(shape); ++i) {
      if (shape[i] == before_) found.push_back(i);
    }
    if (found.empty()) return std::nullopt;
    if (found.size() == 1) return found.front();
    require(std::ranges::count(found, likely) > 0,
            "cannot replace the model's head: any of the axes {} of '{}' could hold its {} classes",
            found, tensor, before_);
    return likely;
  }

  /// Exporters write a shape as a constant, or join constants to sizes that they look up.
  void changeSizes(const Slot& slot, std::int64_t likely, bool isWholeShape) {
    const std::string& old = slot.in(graph_);
    if (const auto stored = findStored(old, graph_)) {
      Shape sizes = stored->value.toVector<std::int64_t>();
      // Samples are on the first axis.
      const auto at = findClasses(sizes, likely, isWholeShape ? 1 : 0, slot.maker);
      if (!at) return;
      sizes[*at] = after_;
      const Array value = Array::of(stored->value.shape(), sizes).as(stored->value.type());
      replaceInput(model_, slot, stored->name, value);
    } else if (const OnnxNode* join = producerOf(old, graph_);
               join != nullptr && join->type == "Concat" && readsIn(graph_)[old] == 1) {
      const std::size_t parts = join->inputs.size();
      const std::size_t part = likely < 0 ? parts - 1 : likely;
      if (0 < part && part < parts) changeSizes({old, part}, 0, /*isWholeShape=*/false);
    }
  }

  OnnxModel& model_;
  OnnxGraph& graph_;
  std::int64_t before_;
  std::int64_t after_;
};

}  // namespace

const OnnxNode* findHead(const std::string& output, const OnnxGraph& graph) {
  const OnnxNode* end = Trail(output, graph).end;
  return end != nullptr && isLayer(*end) ? end : nullptr;
}

std::vector<std::string> replaceHead(OnnxModel& model, const TrainerOptions& options) {
  if (!options.classes) return {};
  const std::int64_t classes = *options.classes;
  require(classes >= 1, "the number of classes must be at least 1, and is {}", classes);
  const std::string output = selectedOutput(model, options, "a new head");
  Trail trail(output, model.graph);
  constexpr std::string_view refusal = "cannot replace the model's head";
  require(trail.end != nullptr, "{}: no layer computes '{}'", refusal, output);
  const OnnxNode layer = *trail.end;
  require(isLayer(layer),
          "{}: '{}' comes from {}, and a head is a Gemm, a MatMul or a Conv, followed only by a "
          "bias, a softmax, pooling and reshapes",
          refusal, output, describe(layer));
  const bool isConv = layer.type == "Conv";
  const std::optional<StoredTensor> weight = findStored(layer.inputs[1], model.graph);
  require(weight && isFloat(weight->value.type()) &&
              (isConv ? weight->value.shape().size() > 2 : weight->value.shape().size() == 2),
          "{}: the second input of {} is '{}', which is not a stored weight for each class",
          refusal, describe(layer), layer.inputs[1]);
  require(attributeOr<std::int64_t>(layer, "group", 1) == 1, "{}: {} has groups", refusal,
          describe(layer));

  Shape shape = weight->value.shape();
  if (weight->transposed) std::ranges::reverse(shape);
  const std::int64_t before = std::exchange(
      shape[isConv || attributeOr<std::int64_t>(layer, "transB", 0) != 0 ? 0 : 1], classes);
  const std::int64_t fanIn = elementCount(shape) / classes;
  const std::string& scores = layer.outputs.front();
  if (layer.inputs.size() > 2 && !layer.inputs[2].empty()) trail.biases.push_back({scores, 2});

  WeightDraws draws(options.seed, "head");
  const DataType type = weight->value.type();
  std::vector names{replaceInput(model, {scores, 1}, weight->name, draws.next(type, shape, fanIn))};
  for (const Slot& slot : trail.biases) {
    const std::optional<StoredTensor> bias = findStored(slot.in(model.graph), model.graph);
    if (bias && bias->value.size() == 1 && before > 1) continue;  // It suits any number.
    Shape biasShape = bias && !bias->value.shape().empty() ? bias->value.shape() : Shape{1};
    const auto axis = std::find(biasShape.rbegin(), biasShape.rend(), before);
    require(bias && bias->value.size() == before && axis != biasShape.rend(),
            "{}: '{}' is added to the scores, and is not a stored bias for each of the {} classes",
            refusal, slot.in(model.graph), before);
    *axis = classes;
    names.push_back(
        replaceInput(model, slot, bias->name, draws.next(bias->value.type(), biasShape, fanIn)));
  }

  std::set<std::string> changed = Reclassing(model, before, classes).run(scores, isConv ? 1 : -1);
  changed.insert(names.begin(), names.end());
  dropValueInfo(model.graph, changed);
  return names;
}

}  // namespace abele::train
