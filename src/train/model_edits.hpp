// Functions over an OnnxModel, which make the versions of it that a Trainer runs and saves.

#pragma once

#include <string>
#include <vector>

#include "abele/dataset.hpp"
#include "abele/onnx_model.hpp"

namespace abele::train {

std::vector<std::string> outputNames(const OnnxModel& model);

/// Whether a node computes a tensor of this name.
bool computes(const OnnxModel& model, const std::string& tensor);

/// Keeps the nodes, inputs and initializers that these tensors need, and makes them the outputs.
OnnxModel partComputing(OnnxModel model, const std::vector<std::string>& tensors);

/// Batch norm uses its running statistics, and Dropout drops nothing.
OnnxModel inInferenceMode(OnnxModel model);

/// Whether some node makes the samples of a batch depend on each other.
bool usesBatchStatistics(const OnnxModel& model);

/// The floating-point initializers, sharing their elements with the model.
Arrays weightsOf(const OnnxModel& model);
/// Replaces the initializers that `weights` names.
OnnxModel withWeights(OnnxModel model, const Arrays& weights);

/// A prefix that no tensor's name starts with.
std::string unusedPrefix(const OnnxModel& model);

}  // namespace abele::train
