#include "train/network.hpp"

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "data/conversion.hpp"
#include "data/samples.hpp"
#include "graph/ir/import.hpp"
#include "graph/ir/inline_calls.hpp"
#include "train/model_edits.hpp"
#include "train/sessions.hpp"

namespace abele::train {
namespace {

std::vector<OnnxNode> reshapesOfData(const OnnxGraph& graph) {
  std::set<std::string> data;
  for (const OnnxValue& input : graph.fedInputs()) data.insert(input.name);
  const auto isData = [&](const std::string& tensor) {
    return !tensor.empty() && data.contains(tensor);
  };
  std::vector<OnnxNode> reshapes;
  for (const OnnxNode& node : graph.nodes) {
    if (node.type == "Shape" || node.type == "Size") continue;
    if (std::ranges::none_of(node.inputs, isData)) continue;
    data.insert(node.outputs.begin(), node.outputs.end());
    if (node.type == "Reshape" && node.outputs.size() == 1) reshapes.push_back(node);
  }
  return reshapes;
}

/// A length for each sample may decide a shape too, and is data all the same.
bool hasAxisOfSamples(const OnnxValue& input, const Array& given, const OnnxGraph& graph,
                      Mode mode) {
  if (given.shape().size() != 1) return given.shape().size() > 1;
  if (!input.shape) return false;
  const OnnxDimension& length = input.shape->front();
  if (length.size && length.size != given.size()) return true;
  return std::ranges::any_of(graph.fedInputs(), [&](const OnnxValue& other) {
    if (!other.shape || other.shape->size() < 2) return false;
    const OnnxDimension& batch = other.shape->front();
    // Equal sizes may be chance. That matters only in training, which shuffles the samples.
    return length.size ? mode == Mode::Training && batch.size == length.size
                       : !length.symbol.empty() && batch.symbol == length.symbol;
  });
}

}  // namespace

ValuesKey keyOf(const Arrays& values) {
  ValuesKey key;
  for (const auto& [name, value] : values) {
    key[name] = {{value.type(), value.shape()},
                 {reinterpret_cast<const char*>(value.bytes()), value.byteSize()}};
  }
  return key;
}

std::set<std::string> inputsDecidingShapes(const OnnxModel& model) {
  const OnnxModel flat = inlineCalls(model);
  const std::set<std::string> needed = staticInputsOf(flat.graph, flat.opsets);
  std::set<std::string> inputs;
  for (const OnnxValue& input : model.graph.inputs) {
    if (needed.contains(input.name) && (!input.shape || input.shape->size() <= 1)) {
      inputs.insert(input.name);
    }
  }
  return inputs;
}

Network::Network(const OnnxModel& model, std::vector<std::string> outputs, Mode mode)
    : model_(partComputing(mode == Mode::Training ? model : inInferenceMode(model), outputs)),
      outputs_(std::move(outputs)),
      mode_(mode),
      freePrefix_(unusedPrefix(model_, "loss/")),
      reshapes_(reshapesOfData(model_.graph)),
      decidingShapes_(inputsDecidingShapes(model_)) {
  const std::vector<std::string> declared = outputNames(model);
  require(!outputs_.empty(), "the model has no outputs");
  for (const std::string& output : outputs_) {
    require(computes(model_, output) || std::ranges::count(declared, output) > 0,
            "the model computes no tensor named '{}'; its outputs are '{}'", output,
            fmt::join(declared, "', '"));
  }
}

std::set<std::int64_t> Network::leadingSizes() const {
  Arrays constants;
  for (const auto& [name, value, rest] : model_.graph.initializers) constants[name] = value;
  for (const OnnxNode& node : model_.graph.nodes) {
    if (const Array value = valueHeldBy(node)) constants[node.outputs[0]] = value;
  }
  std::set<std::int64_t> sizes;
  for (const OnnxNode& reshape : reshapes_) {
    const Array& shape = constants[reshape.inputs.back()];
    if (shape.type() == DataType::INT64 && shape.size() > 0 && *shape.data<std::int64_t>() > 0) {
      sizes.insert(*shape.data<std::int64_t>());
    }
  }
  return sizes;
}

Network& Network::specialisedFor(const Dataset& data) {
  const std::vector<OnnxValue> inputs = model_.graph.fedInputs();
  Arrays values;
  bool decidesShapes = false;
  for (const OnnxValue& input : inputs) {
    const bool isScalar = input.shape && input.shape->empty();
    if (!isScalar && !decidingShapes_.contains(input.name)) continue;
    const std::string place = placeOf(data, input.name);
    Array value = findArray(data, input.name, "which is an input of the model");
    if (isScalar) {
      require(value.size() == 1, "{} has the shape {}, but the model's input is one number", place,
              value.shape());
      value = value.reshaped({});
    } else if (hasAxisOfSamples(input, value, model_.graph, mode_)) {
      continue;
    }
    const DataType type = input.type == DataType::UNDEFINED ? value.type() : input.type;
    requireConvertible(value, type, place);
    values[input.name] = value.as(type).clone();
    decidesShapes |= decidingShapes_.contains(input.name);
  }
  if (values.empty()) return *this;

  std::unique_ptr<Network>& network = specialised_[keyOf(values)];
  if (!network) {
    network = std::make_unique<Network>(withConstants(model_, values), outputs_, mode_);
    network->runsWhole_ = decidesShapes || values.size() == inputs.size();
  }
  return *network;
}

const TensorTypes& Network::typesFor(const TensorTypes& inputs) {
  if (!answers_.contains(inputs)) {
    std::set<std::string> tensors(outputs_.begin(), outputs_.end());
    for (const OnnxNode& node : reshapes_) tensors.insert({node.inputs[0], node.outputs[0]});
    try {
      answers_.emplace(inputs, inferTypes(model_, inputs, {tensors.begin(), tensors.end()}));
    } catch (const Error&) {
      answers_.emplace(inputs, std::current_exception());
    }
  }
  const auto& answer = answers_.at(inputs);
  if (const auto* error = std::get_if<std::exception_ptr>(&answer)) std::rethrow_exception(*error);
  return std::get<TensorTypes>(answer);
}

}  // namespace abele::train
