// Functions over an OnnxModel, which make the versions of it that a Trainer runs and saves.

#pragma once

#include <functional>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "abele/dataset.hpp"
#include "abele/onnx_model.hpp"
#include "graph/onnx/names.hpp"

namespace abele::data {}

namespace abele::train {

using namespace data;

bool isOneOf(const OnnxNode& node, std::initializer_list<std::string_view> types);
bool isTrainingBatchNorm(const OnnxNode& node);
/// Its name, or if it has none, that of its first output.
std::string labelOf(const OnnxNode& node);
/// The tensor or the list in a Constant node, and otherwise no array.
Array valueHeldBy(const OnnxNode& node);

/// Visits the node, and all nodes in its subgraphs.
void forNodesWithin(const OnnxNode& node, const std::function<void(const OnnxNode&)>& visit);

/// Whether a node computes a tensor of this name.
bool computes(const OnnxModel& model, const std::string& tensor);

/// Keeps the nodes, inputs and initializers that these tensors need, and makes them the outputs.
OnnxModel partComputing(OnnxModel model, const std::vector<std::string>& tensors);

using NodeFilter = std::function<bool(const OnnxNode&)>;

/// Batch norm uses its running statistics, and Dropout drops nothing: everywhere, or where `only`
/// holds.
OnnxModel inInferenceMode(OnnxModel model, const NodeFilter& only = nullptr);

/// Whether some node makes the samples of a batch depend on each other.
bool usesBatchStatistics(const OnnxModel& model);

/// The floating-point initializers, sharing their elements with the model.
Arrays weightsOf(const OnnxModel& model);
/// Replaces the initializers that `weights` names.
OnnxModel withWeights(OnnxModel model, const Arrays& weights);

/// Turns inputs or initializers into Constant nodes with these values. A session computes no
/// gradient for those, and uses their elements where they lie. Other names are passed over.
OnnxModel withConstants(OnnxModel model, const Arrays& values);

/// The prefix, lengthened until no tensor's name starts with it.
std::string unusedPrefix(const OnnxModel& model, std::string prefix);

}  // namespace abele::train
