#include "train/weights/head.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "graph/onnx/value_info.hpp"
#include "models/weight_draws.hpp"
#include "train/weights/matrix_uses.hpp"
#include "train/weights/plain_ops.hpp"
#include "train/weights/stored_tensors.hpp"

namespace abele::train {
namespace {

constexpr std::string_view refusal = "cannot replace the model's head";

std::string describe(const ModelOp& op) {
  return fmt::format("the {} node '{}'", op.type(), op.label);
}

bool isConvolution(const ModelOp& op) { return op.is({"Conv", "FusedConv"}) && !op.operand(3); }

/// With its weights as its second operand, and any bias as its third.
bool isLayer(const ModelOp& op) {
  return op.operand(1) && (op.is({"Gemm", "MatMul", "FusedMatMul"}) || isConvolution(op));
}

/// Whether it works for any number of classes, and keeps them apart.
bool keepsClasses(const ModelOp& op) {
  return op.operand() &&
         (keepsElements(op) || givesProbabilities(op) || op.type().ends_with("Pool") ||
          isQuantization(op) || op.is({"Dropout", "ReduceMean", "Relu", "Resize", "Upsample"}));
}

/// A float weight does not keep the ending that ONNX Runtime gives to codes.
std::string nameForReal(std::string name) {
  for (const std::string_view ending : {"_quantized", "_Q4"}) {
    if (name.size() > ending.size() && name.ends_with(ending))
      name.resize(name.size() - ending.size());
  }
  return name;
}

/// Others may read the old value, as they do a tied weight. If none does, the new one gets its
/// name.
Value replaceOperand(ModelGraph& model, const Use& use, const StoredTensor& old,
                     const Array& value) {
  const bool wasCodes = old.source.type() != value.type();
  const std::string name = wasCodes ? nameForReal(old.source->id) : old.source->id;
  const Value operand = use.op->operand(use.input);
  Graph& graph = operand.graph();
  graph.setInput(use.op, use.input, nullptr);
  model.dropIfUnread(operand);
  const Value fresh = model.addInitializer(name, value);
  graph.setInput(use.op, use.input, fresh.get());
  return fresh;
}

/// The way back from an output, as far as scores can be followed.
struct Trail {
  ModelOp* end;
  /// Where the scores are read, from the output backwards.
  std::vector<Use> steps;
  std::vector<Use> biases;

  explicit Trail(Value output) : end(makerOf(output)) {
    while (end != nullptr) {
      const auto isStored = [&](std::size_t i) { return findWeight(end->operand(i)).has_value(); };
      const std::size_t second = isQLinear(*end) ? 3 : 1;
      std::size_t scores = 0;
      if (end->is({"Add", "QLinearAdd"}) && end->operand(0) && end->operand(second) &&
          isStored(0) != isStored(second)) {
        scores = isStored(0) ? second : 0;
        biases.push_back({end, second - scores});
      } else if (!keepsClasses(*end) && !scalesIntegerSums(*end)) {
        return;
      }
      steps.push_back({end, scores});
      end = makerOf(end->operand(scores));
    }
  }

 private:
  static bool scalesIntegerSums(const ModelOp& op) {
    if (op.type() != "Mul") return false;
    ModelOp* product = makerOf(sourceOf(op.operand(), keepsElements));
    const std::optional<MatrixUse> layer =
        product != nullptr ? asLinearLayer(*product) : std::nullopt;
    return layer && layer->end == &op;
  }
};

/// Puts the nodes in the place of `end`. The first gets zeros, named after the codes, as weights.
void replaceByFloatLayer(ModelGraph& model, ModelOp& end, const std::vector<OnnxNode>& nodes,
                         Value codes, const Array& zeros) {
  const std::string name = nameForReal(codes->id);
  replaceOp(model, end, nodes);
  ModelOp* layer = makerOf(model.find(nodes.front().outputs.front()));
  layer->getGraph().setInput(layer, 1, model.addInitializer(name, zeros).get());
}

void makeFloatProduct(ModelGraph& model, const MatrixUse& layer) {
  const std::string scores = layer.end->result()->id;
  const std::string product = layer.bias ? model.unusedName(scores + "/MatMul") : scores;
  std::vector<OnnxNode> nodes{{"MatMul", {layer.other->id, ""}, {product}, {}, layer.end->name()}};
  if (layer.bias) nodes.push_back({"Add", {product, layer.bias->id}, {scores}});
  replaceByFloatLayer(model, *layer.end, nodes, layer.source,
                      Array(layer.type, {layer.inputCount(), layer.outputCount()}));
}

/// Dynamic quantisation writes a ConvInteger, a Cast, a Mul, and perhaps an Add of a reshaped bias.
void makeFloatConvolution(ModelGraph& model, ModelOp& end) {
  const ModelOp* scaling = end.type() == "Add" ? makerOf(end.operand()) : &end;
  if (scaling == nullptr || scaling->type() != "Mul") return;
  const ModelOp* sums = makerOf(sourceOf(scaling->operand(), keepsElements));
  if (sums == nullptr || sums->type() != "ConvInteger") return;
  const Value x = beforeQuantization(sums->operand());
  const std::optional<StoredTensor> codes = findStored(sums->operand(1));
  if (!x || !codes) return;
  OnnxNode conv{"Conv", {x->id, ""}, {end.result()->id}, sums->attributes, sums->name()};
  if (scaling != &end && end.operand(1))
    conv.inputs.push_back(sourceOf(end.operand(1), keepsElements)->id);
  replaceByFloatLayer(model, end, {conv}, codes->source,
                      Array(DataType::FLOAT, codes->source.shape()));
}

/// A new head computes in float, and so does all behind it: the ranges there were those of the old
/// scores, and would clip the new ones.
void makeFloatFromHeadOn(ModelGraph& model, const std::string& output) {
  const Trail given(model.find(output));
  if (given.end == nullptr) return;
  for (const Use& step : given.steps) makePlain(model, *step.op);
  makePlain(model, *given.end);
  if (ModelOp* end = Trail(model.find(output)).end; end != nullptr && !isLayer(*end)) {
    if (const std::optional<MatrixUse> layer = asLinearLayer(*end)) {
      makeFloatProduct(model, *layer);
    } else {
      makeFloatConvolution(model, *end);
    }
  }

  const std::vector<Use> steps = Trail(model.find(output)).steps;
  const auto last = std::ranges::find_if(steps, [](Use step) { return isQuantization(*step.op); });
  require(last == steps.end() || last->op->type() == "DequantizeLinear",
          "{}: '{}' is quantised, and a head is trained on floats", refusal, output);
  for (std::size_t i = steps.size(); i-- > 0;) {
    ModelOp& op = *steps[i].op;
    if (op.type() == "DequantizeLinear") {
      replaceOp(model, op, {{"Identity", {op.operand()->id}, {op.result()->id}}});
    } else if (op.type() == "QuantizeLinear") {
      op.getGraph().setInput(steps[i - 1].op, steps[i - 1].input, op.operand().get());
      model.dropIfUnread(op.result());
    }
  }
}

/// Changes the number of classes in the shapes that a model states behind its head.
class Reclassing {
 public:
  Reclassing(ModelGraph& model, std::int64_t before, std::int64_t after)
      : model_(model), before_(before), after_(after) {}

  /// `axis` is that of the classes in `scores`. Returns the tensors that depend on those.
  std::set<std::string> run(Value scores, std::int64_t axis) {
    std::map<std::string, std::int64_t> axes{{scores->id, axis}};
    std::vector<std::pair<Use, std::int64_t>> statedSizes;
    for (ModelOp* op : model_.ops()) {
      const Values operands = op->operands();
      const auto input =
          std::ranges::find_if(operands, [&](Value x) { return x && axes.contains(x->id); });
      if (op->isNested || input == operands.end()) continue;
      const std::int64_t likely = axisBehind(*op, axes.at((*input)->id));
      for (const Value output : op->output->slots) axes.emplace(output->id, likely);
      const std::size_t sizes = op->type() == "Reshape" ? 1 : op->type() == "Resize" ? 3 : 0;
      if (sizes > 0 && input == operands.begin()) statedSizes.push_back({{op, sizes}, likely});
    }
    for (const auto& [use, likely] : statedSizes) changeSizes(use, likely, /*isWholeShape=*/true);
    for (OnnxValue& output : model_.outline().graph.outputs) {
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
  static std::int64_t axisBehind(const ModelOp& op, std::int64_t axis) {
    const Shape order = op.attributeOr("perm", Shape());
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
            "{}: any of the axes {} of '{}' could hold its {} classes", refusal, found, tensor,
            before_);
    return likely;
  }

  /// Exporters write a shape as a constant, or join constants to sizes that they look up.
  void changeSizes(const Use& use, std::int64_t likely, bool isWholeShape) {
    const Value old = use.op->operand(use.input);
    if (const auto stored = findStored(old)) {
      const Array value = stored->source->data;
      Shape sizes = value.toVector<std::int64_t>();
      // Samples are on the first axis.
      const auto at = findClasses(sizes, likely, isWholeShape ? 1 : 0, use.op->label);
      if (!at) return;
      sizes[*at] = after_;
      replaceOperand(model_, use, *stored, Array::of(value.shape(), sizes).as(value.type()));
    } else if (ModelOp* join = makerOf(old); join != nullptr && join->type() == "Concat" &&
                                             old->getConsumers().size() == 1 &&
                                             !model_.isOutput(old)) {
      const std::size_t part = likely < 0 ? join->operandCount - 1 : likely;
      if (part > 0) changeSizes({join, part}, 0, /*isWholeShape=*/false);
    }
  }

  ModelGraph& model_;
  std::int64_t before_;
  std::int64_t after_;
};

}  // namespace

const ModelOp* findHead(Value output) {
  ModelOp* end = Trail(output).end;
  return end != nullptr && (isLayer(*end) || asLinearLayer(*end)) ? end : nullptr;
}

Values replaceHead(ModelGraph& model, Value output, std::int64_t classes, std::uint64_t seed) {
  require(classes >= 1, "the number of classes must be at least 1, and is {}", classes);
  const std::string name = output->id;
  makeFloatFromHeadOn(model, name);
  output = model.find(name);
  Trail trail(output);
  require(trail.end != nullptr, "{}: no layer computes '{}'", refusal, output->id);
  ModelOp& layer = *trail.end;
  require(isLayer(layer),
          "{}: '{}' comes from {}, and a head is a Gemm, a MatMul or a Conv, followed only by a "
          "bias, a softmax, pooling and reshapes",
          refusal, output->id, describe(layer));
  const bool isConv = isConvolution(layer);
  const std::optional<StoredWeight> weight = findWeight(layer.operand(1));
  require(weight && isFloat(weight->type) &&
              (isConv ? weight->source.rank() > 2 : weight->source.rank() == 2),
          "{}: the second input of {} is '{}', which is not a stored weight for each class",
          refusal, describe(layer), layer.operand(1)->id);
  require(layer.attributeOr<std::int64_t>("group", 1) == 1, "{}: {} has groups", refusal,
          describe(layer));

  Shape shape = weight->source.shape();
  if (weight->transposed) std::ranges::reverse(shape);
  const std::int64_t before = std::exchange(
      shape[isConv || layer.attributeOr<std::int64_t>("transB", 0) != 0 ? 0 : 1], classes);
  const std::int64_t fanIn = elementCount(shape) / classes;
  if (layer.operand(2)) trail.biases.push_back({&layer, 2});

  models::WeightDraws draws(seed, "head");
  Values fresh =
      replaceOperand(model, {&layer, 1}, *weight, draws.next(weight->type, shape, fanIn));
  for (const Use& use : trail.biases) {
    const std::optional<StoredWeight> bias = findWeight(use.op->operand(use.input));
    if (bias && bias->source.size() == 1 && before > 1) continue;  // It suits any number.
    Shape biasShape = bias && bias->source.rank() > 0 ? bias->source.shape() : Shape{1};
    const auto axis = std::find(biasShape.rbegin(), biasShape.rend(), before);
    require(bias && bias->source.size() == before && axis != biasShape.rend(),
            "{}: '{}' is added to the scores, and is not a stored bias for each of the {} classes",
            refusal, use.op->operand(use.input)->id, before);
    *axis = classes;
    fresh.push_back(replaceOperand(model, use, *bias, draws.next(bias->type, biasShape, fanIn)));
  }

  std::set<std::string> changed =
      Reclassing(model, before, classes).run(layer.result(), isConv ? 1 : -1);
  for (const Value each : fresh) changed.insert(each->id);
  dropValueInfo(model.outline().graph, changed);
  return fresh;
}

}  // namespace abele::train
