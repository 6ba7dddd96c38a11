#include "train/network.hpp"

#include <algorithm>
#include <set>

#include "core/error.hpp"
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

}  // namespace

Network::Network(const OnnxModel& model, std::vector<std::string> outputs, Mode mode)
    : model_(partComputing(mode == Mode::Training ? model : inInferenceMode(model), outputs)),
      outputs_(std::move(outputs)),
      mode_(mode),
      freePrefix_(unusedPrefix(model_)),
      reshapes_(reshapesOfData(model_.graph)) {
  const std::vector<std::string> declared = outputNames(model);
  require(!outputs_.empty(), "the model has no outputs");
  for (const std::string& output : outputs_) {
    require(computes(model_, output) || std::ranges::count(declared, output) > 0,
            "the model computes no tensor named '{}'; its outputs are '{}'", output,
            fmt::join(declared, "', '"));
  }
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
