#include "train/steps/network.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "data/conversion.hpp"
#include "data/samples.hpp"
#include "graph/ir/evaluate.hpp"
#include "graph/ir/extent.hpp"
#include "graph/onnx/names.hpp"
#include "train/weights/stored_tensors.hpp"

namespace abele::train {
namespace {

/// A length for each sample may decide a shape too, and is data all the same.
bool hasAxisOfSamples(const OnnxValue& input, const Array& given,
                      const std::vector<OnnxValue>& inputs, Mode mode) {
  if (given.shape().size() != 1) return given.shape().size() > 1;
  if (!input.shape) return false;
  const OnnxDimension& length = input.shape->front();
  if (length.size && length.size != given.size()) return true;
  return std::ranges::any_of(inputs, [&](const OnnxValue& other) {
    if (!other.shape || other.shape->size() < 2) return false;
    const OnnxDimension& batch = other.shape->front();
    // Equal sizes may be chance. That matters only in training, which shuffles the samples.
    return length.size ? mode == Mode::Training && batch.size == length.size
                       : !length.symbol.empty() && batch.symbol == length.symbol;
  });
}

Values resultsNamed(const ModelGraph& graph, const std::vector<std::string>& names) {
  require(!names.empty(), "the model has no outputs");
  const std::vector<std::string> outputs = outputNames(graph.outline());
  const std::set<std::string_view> declared(outputs.begin(), outputs.end());
  Values results;
  for (const std::string& name : names) {
    const Value result = results.emplace_back(graph.find(name));
    const bool isDeclared = declared.contains(name);
    require(result || !isDeclared, "the output '{}' is not a tensor of the model", name);
    require(isDeclared || makerOf(result) != nullptr,
            "the model computes no tensor named '{}'; its outputs are '{}'", name,
            fmt::join(outputs, "', '"));
  }
  return results;
}

/// A list of sizes may be a shape for the first operand's rows to fill, or parts to cut it into.
Shape sizesGivenTo(const ModelOp& op, const Graph& graph) {
  constexpr std::int64_t longestList = 8;
  Shape sizes;
  std::int64_t rowSize = 0;
  for (const Value input : op.input->slots) {
    if (!input || Graph::isAnonymous(input.get())) continue;
    const Value given = graph.getTensors().find(input->id);
    if (!given || given.size() == 0) continue;
    if (given.rank() > 0 && rowSize == 0) rowSize = given.size() / given.shape().front();
    if (!given->isConstant() || given.type() != DataType::INT64 || given.size() > longestList) {
      sizes = concatenated(given.shape(), sizes);
      continue;
    }
    const Shape list = evaluate(given)[0].toVector<std::int64_t>();
    const double product = std::reduce(list.begin(), list.end(), 1.0, std::multiplies<double>());
    const double total = std::reduce(list.begin(), list.end(), 0.0, std::plus<double>());
    sizes.insert(sizes.begin(), {list.front(), given.rank() > 0 ? given.shape().front() : 1});
    for (const double size : {product / std::max<std::int64_t>(rowSize, 1), total}) {
      if (0 < size && size < 0x1p53) sizes.push_back(static_cast<std::int64_t>(size));
    }
  }
  return sizes;
}

}  // namespace

TensorTypes inputTypes(const data::SampleLayout& samples, std::int64_t size) {
  TensorTypes inputs;
  for (const data::Feed& feed : samples.feeds) inputs[feed.name] = {feed.type, feed.shapeFor(size)};
  return inputs;
}

Network::Network(const Model& model, std::vector<std::string> outputs, Mode mode,
                 std::vector<const ModelOp*> bypassed)
    : model_(&model), outputs_(std::move(outputs)), mode_(mode), bypassed_(std::move(bypassed)) {
  ModelPart part(model.graph, resultsNamed(model.graph, outputs_),
                 /*keepsSideEffects=*/mode == Mode::AsWritten);
  requireSupported(part.ops, model.graph.outline().opsets);
  const auto usesStatistics = [&](const ModelOp* op) {
    return model.choice.usesBatchStatistics(*op);
  };
  shared_ = std::make_shared<Shared>(
      Shared{part, staticInputsOf(part.ops),
             mode == Mode::Training && std::ranges::any_of(part.ops, usesStatistics)});
}

std::vector<OnnxValue> Network::inputs() const {
  std::vector<OnnxValue> inputs = model_->graph.fedInputs();
  std::erase_if(inputs, [&](const OnnxValue& input) {
    return !dependsOn(model_->graph.find(input.name)) || constants_.contains(input.name);
  });
  return inputs;
}

bool Network::decidesShapes(const OnnxValue& input) const {
  return shared_->staticInputs.contains(model_->graph.find(input.name).get()) &&
         (!input.shape || input.shape->size() <= 1);
}

Network Network::withConstants(Arrays values) const {
  Network network = *this;
  network.constants_.merge(values);
  return network;
}

Network Network::specialisedFor(const Dataset& data) const {
  const std::vector<OnnxValue> fed = inputs();
  Network network = *this;
  for (const OnnxValue& input : fed) {
    const bool isScalar = input.shape && input.shape->empty();
    if (!isScalar && !decidesShapes(input)) continue;
    const std::string place = data::placeOf(data, input.name);
    Array value = data::findArray(data, input.name, "which is an input of the model");
    if (isScalar) {
      require(value.size() == 1, "{} has the shape {}, but the model's input is one number", place,
              value.shape());
      value = value.reshaped({});
    } else if (hasAxisOfSamples(input, value, fed, mode_)) {
      continue;
    }
    const DataType type = input.type == DataType::UNDEFINED ? value.type() : input.type;
    data::requireConvertible(value, type, place);
    network.constants_[input.name] = value.as(type).clone();
    network.runsWhole_ |= decidesShapes(input) || network.constants_.size() == fed.size();
  }
  return network;
}

Network::ConstantsKey Network::constantsKey() const {
  ConstantsKey key;
  for (const auto& [name, value] : constants_) {
    key[name] = {{value.type(), value.shape()},
                 {reinterpret_cast<const char*>(value.bytes()), value.byteSize()}};
  }
  return key;
}

void Network::addSources(popart::Ir& ir, const TensorTypes& inputs, const Weights& weights) const {
  const ModelGraph& source = model_->graph;
  ir.setOnnxModel({.opsets = source.outline().opsets});
  ir.layerModes = {mode_ == Mode::Inference, model_->choice.keptStatistics,
                   mode_ == Mode::Training && model_->choice.rules != WeightRules::Guesses};
  Graph& graph = ir.getMainGraph();

  OnnxGraph boundary;
  popart::InputShapeInfo shapes;
  std::map<std::string_view, const OnnxValue*> declared;
  for (const OnnxValue& input : source.outline().graph.inputs) declared.emplace(input.name, &input);
  for (const auto& [name, input] : inputs) {
    const auto found = declared.find(name);
    boundary.inputs.push_back(found != declared.end() ? *found->second : OnnxValue{name});
    shapes.add(name, {input.type, input.shape});
  }
  for (const std::string& name : outputs_) boundary.outputs.push_back({name});
  importInputs(graph, boundary, shapes);

  for (const auto& [name, value] : constants_) importInitializer(graph, {name, value}, false);
  for (const Value stored : source.initializers()) {
    if (!dependsOn(stored) || graph.getTensors().contains(stored->id)) continue;
    const Array value = isFloat(stored.type()) ? weights(stored->id) : stored->data;
    if (stored.type() == DataType::UNDEFINED) continue;  // The op that reads it is refused.
    graph.addTensor(stored->id, value ? popart::TensorType::Const : popart::TensorType::Variable,
                    stored.info(), value);
  }
}

void Network::expand(Graph& graph, const ModelOp& op) const {
  // The range in which probabilities are quantised would clip the scores that take their place.
  const bool roundsBypassed =
      !bypassed_.empty() && isQuantization(op) && bypasses(lastLayerOf(op.operand()));
  if (!bypasses(&op) && !roundsBypassed) return expandOp(graph, op, &shared_->part.tensors);
  const SettingsScope scope(settingsFor(graph, op.name(), op.str(), {}));
  const auto operand = [&](std::size_t i) {
    return op.operand(i) ? inputNamed(graph, op.operand(i)->id) : Value();
  };
  named(isQLinear(op) ? dequantize(operand(0), operand(1), operand(2)) : operand(0),
        op.result()->id);
}

void Network::expandInto(popart::Ir& ir, const TensorTypes& inputs, const Weights& weights) const {
  addSources(ir, inputs, weights);
  const bool byGuesses = model_->choice.rules == WeightRules::Guesses;
  for (std::uint64_t node = 0; const ModelOp* op : shared_->part.ops) {
    // A node has the same key in every step, whatever its shape. A run that goes on by guesses
    // keeps the keys that it began with.
    ir.nextRandomKey = byGuesses ? ir.getMainGraphOps().size() : node++ << 32;
    expand(ir.getMainGraph(), *op);
  }
}

std::shared_ptr<const Trial> Network::trial(const data::SampleLayout& samples,
                                            std::int64_t size) const {
  const TensorTypes inputs = inputTypes(samples, size);
  InputAxes axes;
  for (const data::Feed& feed : samples.feeds) {
    if (feed.axis && size > 1) axes[feed.name] = *feed.axis;
  }
  const bool hasFixedBatch = samples.declaredBatch.has_value();
  const TrialKey key(constantsKey(), inputs, axes, size, hasFixedBatch);
  if (const auto known = shared_->trials.find(key); known != shared_->trials.end())
    return known->second;
  const auto made = std::make_shared<const Trial>(attempt(inputs, axes, size, hasFixedBatch));
  constexpr std::size_t bytesPerShape = 512;
  constexpr std::size_t mostBytes = 4 << 20;
  if (shared_->bytesOfTrials > mostBytes) {
    shared_->trials.clear();
    shared_->bytesOfTrials = 0;
  }
  shared_->bytesOfTrials +=
      bytesPerShape * (inputs.size() + constants_.size() + outputs_.size() + made->reshapes.size());
  return shared_->trials[key] = made;
}

Trial Network::attempt(const TensorTypes& inputs, const InputAxes& axes, std::int64_t size,
                       bool hasFixedBatch) const {
  popart::Ir ir;
  ir.setExecutionMode(popart::Ir::ExecutionMode::Inference);
  addSources(ir, inputs, [&](const std::string& name) {
    return model_->choice.changing.contains(name) ? Array() : model_->valueOf(name);
  });
  Graph& graph = ir.getMainGraph();
  ir.layerModes.allEvaluate = true;
  const auto shaped = [&](Value value) -> Value { return graph.getTensor(value->id); };

  Trial trial;
  for (const ModelOp* op : shared_->part.ops) {
    try {
      expand(graph, *op);
    } catch (const InternalError&) {
      throw;
    } catch (const Error&) {
      return {.refusal = std::current_exception(), .sizesAtRefusal = sizesGivenTo(*op, graph)};
    }
    if (hasFixedBatch && op->type() == "Reshape" && !op->isNested && dependsOn(op->result()))
      trial.reshapes.emplace_back(shaped(op->operand()).shape(), shaped(op->result()).shape());
  }
  Values results;
  for (const std::string& name : outputs_) results.push_back(graph.getTensor(name));
  const std::vector<SampleFlow> flows = followSamples(graph, size, axes, results);
  std::set<std::string> ranges;
  for (const ModelOp* op : shared_->part.ops) {
    if (op->type().starts_with("DynamicQuantize")) ranges.insert(op->str());
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    trial.outputs[outputs_[i]] = {results[i].type(), results[i].shape()};
    if (extentOf(results[i])) trial.liveOutputs.push_back(outputs_[i]);
    trial.flows[outputs_[i]] = flows[i];
    trial.sharesRange |= ranges.contains(flows[i].meeting);
  }
  return trial;
}

}  // namespace abele::train
