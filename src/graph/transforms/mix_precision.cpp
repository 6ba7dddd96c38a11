// Products are computed in 16 bits, and so is what follows from their results without leaving their
// range. All else stays in float: sums, exponentials, divisions, and so norms, softmax and losses.
//
// Each converted op is wrapped in casts, so every name keeps its type. Where two such ops meet, the
// second reads the first's narrow result, and the casts between them are left unused.

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "graph/ir/loop_op.hpp"
#include "graph/ir/registry.hpp"
#include "graph/ir/schedule.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"
#include "popart/tensornames.hpp"

namespace abele {
namespace {

constexpr auto followers =
    std::to_array<std::string_view>({"Add", "Concat", "Gelu", "Maximum", "Minimum", "Mul", "Neg",
                                     "Pad", "Pool", "Relu", "Sigmoid", "Sub", "Tanh", "Where"});

/// A number beyond this, such as a mask of -3.4e38 or an epsilon, keeps its op in float.
constexpr double ordinaryRange = 0x1p10;

bool isSingle(Value value) { return value && value.type() == DataType::FLOAT; }

/// The weight or constant that the value is, or is a view of.
Value storedSource(Value value) {
  // A longer chain counts as computed, which bounds this search and the recursion along it.
  constexpr int mostViews = 32;
  for (int views = 0; value->hasProducer(); ++views) {
    const Op& producer = *value->getProducer();
    if (!producer.definition->isView || producer.input->n() != 1 || views == mostViews) return {};
    value = producer.inTensor(0);
  }
  return value->data ? value : Value();
}

bool isOrdinary(Value stored) {
  float largest = 0;
  for (const float x : std::span(stored->data.data<float>(), stored.size())) {
    largest = std::max(largest, std::abs(x));
  }
  const bool tiny = stored->isConstant() && largest > 0 && largest < 1 / ordinaryRange;
  return largest <= ordinaryRange && !tiny;
}

/// The float inputs, less the weights and constants that 16 bits can hold.
Values activationsOf(const Node& node) {
  Values inputs = node.inputs();
  // A view of a weight follows nothing, and its values need not be read to tell.
  if (inputs.size() == 1 && storedSource(inputs[0])) return {};
  std::erase_if(inputs, [](Value input) {
    if (!isSingle(input)) return true;
    const Value stored = storedSource(input);
    return isSingle(stored) && isOrdinary(stored);
  });
  return inputs;
}

class PrecisionMixer {
 public:
  explicit PrecisionMixer(Graph& graph)
      : graph_(graph), type_(graph.getIr().getSessionOptions().mixedPrecision) {}

  /// Returns whether it has found a product.
  bool run() {
    const auto isWideProduct = [](const Op* op) {
      return op->definition->isProduct && isSingle(op->inTensor(0));
    };
    const std::vector<Op*> order = schedule(graph_);
    bool hasProducts = std::ranges::any_of(order, isWideProduct);
    for (Op* op : order) {
      if (op->attributes.contains(keepsPrecisionAttribute)) continue;
      if (LoopOp* loop = asLoop(*op)) {
        if (!PrecisionMixer(loop->body()).run()) continue;
        hasProducts = true;
        hoistInvariants(*loop);  // The casts of its weights.
      } else if (isPartOfNorm(*op)) {
        normalised_.insert(op->outTensor(0));
      } else if (isWideProduct(op) || follows(*op)) {
        convert(op);
      }
    }
    prune(graph_);
    return hasProducts;
  }

 private:
  bool follows(const Node& node) const {
    const Operator& definition = *node.op().definition;
    if (!definition.isView && std::ranges::count(followers, definition.name) == 0) return false;
    if (definition.name == "Mul" && node.input(0) == node.input(1)) return false;  // 256 overflows.
    const Values inputs = activationsOf(node);
    return !inputs.empty() && std::ranges::all_of(inputs, [&](Value input) {
      return widened_.contains(input.get()) || normalised_.contains(input.get());
    });
  }

  /// Whitening, or the scale and the bias after it.
  bool isPartOfNorm(const Node& node) const {
    const Operator& definition = *node.op().definition;
    if (definition.name == "Whiten") return true;
    if (!definition.isView && definition.name != "Mul" && definition.name != "Add") return false;
    const Values inputs = activationsOf(node);
    return inputs.size() == 1 && normalised_.contains(inputs[0].get());
  }

  void convert(Op* op) {
    const SettingsScope scope(op->settings);
    const Values results = narrowCopy(*op);
    for (std::size_t i = 0; i < op->output->slots.size(); ++i) {
      const Value old = op->outTensor(i);
      const Value result = cast(results[i], old.type());
      replace(old, result);
      if (isSingle(result)) widened_.emplace(result.get(), results[i]);
    }
    graph_.eraseOp(op);
  }

  Values narrowCopy(const Node& node) {
    Values inputs = node.inputs();
    for (Value& input : inputs) {
      if (isSingle(input)) input = narrow(input);
    }
    return instantiate(graph_, *node.op().definition, node.opset(), inputs, node.attributes(),
                       node.outputCount());
  }

  Value narrow(Value value) {
    if (!narrowed_.contains(value.get())) narrowed_.emplace(value.get(), makeNarrow(value));
    return narrowed_.at(value.get());
  }

  Value makeNarrow(Value value) {
    // An anchored gradient exists only if the value stays on the way to the loss.
    if (graph_.getIr().isAnchored(popart::getGradId(value->id))) return cast(value, type_);
    if (widened_.contains(value.get())) return widened_.at(value.get());
    // A weight is cast before it is transposed or broadcast, where products look for its layout.
    if (value->hasProducer() && value->getProducer()->output->n() == 1 && storedSource(value)) {
      return narrowCopy(*value->getProducer())[0];
    }
    return cast(value, type_);
  }

  Graph& graph_;
  DataType type_;
  /// For each float result of a converted op, the narrow one that it is a cast of.
  std::unordered_map<const popart::Tensor*, Value> widened_;
  std::unordered_map<const popart::Tensor*, Value> narrowed_;
  /// Results of norms. They are made in float, and are small enough for what follows to be narrow.
  std::unordered_set<const popart::Tensor*> normalised_;
};

}  // namespace

void mixPrecision(Graph& graph) {
  require(PrecisionMixer(graph).run(),
          "there is nothing to compute in {}: the model has no FLOAT convolution or matrix product",
          graph.getIr().getSessionOptions().mixedPrecision);
}

}  // namespace abele
