#include "train/lora.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "graph/ir/operator.hpp"
#include "graph/onnx/ties.hpp"
#include "models/weight_draws.hpp"
#include "train/head.hpp"
#include "train/model_edits.hpp"
#include "train/stored_tensors.hpp"
#include "train/weights.hpp"

namespace abele::train {
namespace {

bool multiplies(const Use& use) { return use.input < 2 && isOneOf(*use.node, {"MatMul", "Gemm"}); }

bool looksUpRows(const Use& use) {
  return use.node->type == "Gather" && use.input == 0 &&
         attributeOr<std::int64_t>(*use.node, "axis", 0) == 0;
}

bool transposesInput(const OnnxNode& node, std::size_t input) {
  return attributeOr<std::int64_t>(node, input == 0 ? "transA" : "transB", 0) != 0;
}

/// Whether the use works on the transpose of the matrix as it is stored.
bool isFlipped(const Use& use, const OnnxGraph& graph) {
  const std::string& operand = use.node->inputs[use.input];
  const std::optional<StoredTensor> stored = findStored(operand, graph);
  require(stored.has_value(), "LoRA cannot follow '{}' back to its weight", operand);
  return stored->transposed != transposesInput(*use.node, use.input);
}

/// The matrices that a model multiplies its activations by.
class Candidates {
 public:
  explicit Candidates(const OnnxModel& model)
      : graph_(model.graph), uses_(graph_), weights_(inspect(model).weights) {
    const Arrays stored = weightsOf(model);
    std::erase_if(weights_, [&](const WeightInfo& weight) {
      return !stored.contains(weight.name) || weight.shape.size() != 2 ||
             std::ranges::none_of(usesOf(weight.name), multiplies);
    });
    require(!weights_.empty(),
            "LoRA adapts the weights of MatMul and Gemm, and the model has none");
  }

  std::vector<Use> usesOf(const std::string& weight) const {
    return uses_.of(weight,
                    [](const OnnxNode& node) { return isOneOf(node, {"Identity", "Transpose"}); });
  }

  std::set<std::string> matching(const std::vector<std::string>& patterns) const {
    std::set<std::string> names = weightsMatching(patterns, weights_, "adapt");
    for (const std::string& name : names) {
      for (const Use& use : usesOf(name)) {
        require(canFollow(use),
                "LoRA cannot adapt '{}', since merging would also change the {} node '{}'", name,
                use.node->type, labelOf(*use.node));
      }
    }
    return names;
  }

  /// Leaves out heads and embeddings, whose adapters would be as wide as a vocabulary.
  std::set<std::string> inner() const {
    std::set<const OnnxNode*> heads;
    for (const OnnxValue& output : graph_.outputs) heads.insert(findHead(output.name, graph_));
    const auto isInner = [&](const Use& use) {
      return multiplies(use) && canFollow(use) && !heads.contains(use.node);
    };
    std::set<std::string> names;
    for (const WeightInfo& weight : weights_) {
      if (std::ranges::all_of(usesOf(weight.name), isInner)) names.insert(weight.name);
    }
    require(!names.empty(),
            "LoRA leaves out a model's head and its embeddings, and this model has no other "
            "matrix; name the weights to adapt, such as '{}'",
            weights_.front().name);
    return names;
  }

 private:
  /// Whether an adapter can act there as if it were merged.
  bool canFollow(const Use& use) const {
    const auto isIt = [&](const OnnxNode& node) { return &node == use.node; };
    if (std::ranges::none_of(graph_.nodes, isIt) || use.node->inputs.size() < 2) return false;
    return looksUpRows(use) ||
           (multiplies(use) && !findStored(use.node->inputs[1 - use.input], graph_));
  }

  const OnnxGraph& graph_;
  Uses uses_;
  std::vector<WeightInfo> weights_;
};

/// Appends nodes whose names have a prefix.
struct Branch {
  std::vector<OnnxNode>& nodes;
  const std::string& prefix;

  std::string node(const std::string& type, std::vector<std::string> inputs,
                   Attributes attributes = {}) const {
    std::string name = fmt::format("{}{}:{}", prefix, type, nodes.size());
    nodes.push_back(
        {type, std::move(inputs), {name}, std::move(attributes), name, std::string(ownDomain)});
    return name;
  }

  /// What the use's node would add to its result if its matrix were `scale * left * right` more.
  /// That product is never made, and the scale meets the smallest tensor.
  std::string change(const Use& use, const std::string& left, const std::string& right,
                     const Array& scale) const {
    const auto scaled = [&](const std::string& narrow) {
      return node("Mul", {narrow, node("Constant", {}, {{"value", scale}})});
    };
    std::string other = use.node->inputs[1 - use.input];
    if (looksUpRows(use)) return node("MatMul", {scaled(node("Gather", {left, other})), right});
    if (transposesInput(*use.node, 1 - use.input)) other = node("Transpose", {other});
    return use.input == 1 ? node("MatMul", {scaled(node("MatMul", {other, left})), right})
                          : node("MatMul", {left, scaled(node("MatMul", {right, other}))});
  }
};

std::vector<double> elementsOf(const Array& matrix, bool transposed) {
  std::vector<double> elements = matrix.toVector<double>();
  if (!transposed) return elements;
  const std::int64_t rows = matrix.shape()[0];
  const std::int64_t columns = matrix.shape()[1];
  std::vector<double> flipped(elements.size());
  for (std::int64_t i = 0; i < matrix.size(); ++i) {
    flipped[i % columns * rows + i / columns] = elements[i];
  }
  return flipped;
}

/// weight + scale * left * right, in double and a row at a time.
Array plusProduct(const Array& weight, double scale, const std::vector<double>& left,
                  const std::vector<double>& right) {
  const std::int64_t columns = weight.shape()[1];
  const std::int64_t rank = std::ssize(right) / columns;
  Array result(weight.type(), weight.shape());
  for (std::int64_t i = 0; i < weight.shape()[0]; ++i) {
    const Array row = weight.rows(i, i + 1).as(DataType::DOUBLE).clone();
    double* sums = row.data<double>();
    for (std::int64_t k = 0; k < rank; ++k) {
      const double factor = scale * left[i * rank + k];
      const double* terms = &right[k * columns];
      for (std::int64_t j = 0; j < columns; ++j) sums[j] += factor * terms[j];
    }
    const Array rounded = row.as(weight.type());
    std::copy_n(rounded.bytes(), rounded.byteSize(), result.rows(i, i + 1).bytes());
  }
  return result;
}

}  // namespace

Adapters::Adapters(OnnxModel& model, const TrainerOptions& options) {
  if (!options.loraRank) {
    require(!options.loraAlpha && options.loraWeights.empty(),
            "LoRA's alpha and weights apply only if it has a rank");
    return;
  }
  const std::int64_t rank = *options.loraRank;
  require(rank >= 1, "LoRA's rank must be at least 1, and is {}", rank);
  const double alpha = options.loraAlpha.value_or(rank);
  require(std::isfinite(alpha) && alpha > 0, "LoRA's alpha must be positive, and is {}", alpha);
  scale_ = alpha / static_cast<double>(rank);

  const OnnxModel original = model;
  const Arrays weights = weightsOf(original);
  const Candidates candidates(original);
  WeightDraws draws(options.seed, "lora");
  for (const std::string& name : options.loraWeights.empty()
                                     ? candidates.inner()
                                     : candidates.matching(options.loraWeights)) {
    const Array& weight = weights.at(name);
    const std::vector<Use> uses = candidates.usesOf(name);
    const Use first = *std::ranges::find_if(uses, multiplies);
    const bool inputsFirst = (first.input == 1) != isFlipped(first, original.graph);
    const std::int64_t in = weight.shape()[inputsFirst ? 0 : 1];
    const std::int64_t out = weight.shape()[inputsFirst ? 1 : 0];
    const auto add = [&](const char* suffix, Array value) {
      const std::string own = unusedName(name + suffix, model.graph);
      model.graph.initializers.push_back({own, std::move(value)});
      return own;
    };
    adapters_[name] = {inputsFirst, add(".lora_A", draws.next(weight.type(), {rank, in}, in)),
                       add(".lora_B", Array(weight.type(), {out, rank}))};
  }
  prefix_ = unusedPrefix(model, "lora/");
  addsOpset_ = model.opsets.emplace(ownDomain, 1).second;
  addNodes(model.graph);
}

void Adapters::addNodes(OnnxGraph& graph) const {
  std::vector<OnnxNode> nodes;
  const Branch branch{nodes, prefix_};
  for (const OnnxNode& node : graph.nodes) {
    const std::size_t own = nodes.size();
    nodes.push_back(node);
    for (const Use use : {Use{&node, 0}, Use{&node, 1}}) {
      if (node.inputs.size() < 2 || node.outputs.empty() || !(multiplies(use) || looksUpRows(use)))
        continue;
      const std::optional<StoredTensor> stored = findStored(node.inputs[use.input], graph);
      if (!stored || !adapts(stored->name)) continue;
      const auto& [inputsFirst, a, b] = adapters_.at(stored->name);

      std::string left = b;
      std::string right = a;
      if (inputsFirst != isFlipped(use, graph)) {
        left = branch.node("Transpose", {a});
        right = branch.node("Transpose", {b});
      }
      const Array scale = Array::of({}, std::vector{scale_ * attributeOr(node, "alpha", 1.0)});
      const std::string change = branch.change(use, left, right, scale.as(stored->value.type()));
      nodes[own].outputs.front().insert(0, prefix_);
      branch.node("Add", {nodes[own].outputs.front(), change});
      nodes.back().outputs = node.outputs;
    }
  }
  graph.nodes = std::move(nodes);
}

std::vector<std::string> Adapters::names() const {
  std::vector<std::string> names;
  for (const auto& [weight, adapter] : adapters_) names.insert(names.end(), {adapter.a, adapter.b});
  return names;
}

Array Adapters::merged(const std::string& weight,
                       const std::function<Array(const std::string&)>& read) const {
  if (!adapts(weight)) return read(weight);
  const auto& [inputsFirst, a, b] = adapters_.at(weight);
  return plusProduct(read(weight), scale_, elementsOf(read(inputsFirst ? a : b), inputsFirst),
                     elementsOf(read(inputsFirst ? b : a), inputsFirst));
}

OnnxModel Adapters::removedFrom(OnnxModel model) const {
  if (adapters_.empty()) return model;
  const std::vector<std::string> own = names();
  std::erase_if(model.graph.initializers, [&](const OnnxInitializer& each) {
    return std::ranges::count(own, each.name) > 0;
  });
  std::erase_if(model.graph.nodes, [&](const OnnxNode& node) {
    return node.domain == ownDomain && node.name.starts_with(prefix_);
  });
  for (OnnxNode& node : model.graph.nodes) {
    for (std::string& output : node.outputs) {
      if (output.starts_with(prefix_)) output.erase(0, prefix_.size());
    }
  }
  if (addsOpset_) model.opsets.erase(std::string(ownDomain));
  return model;
}

}  // namespace abele::train
