// Walking back from a model's output.

#pragma once

#include <string>
#include <vector>

#include "abele/onnx_model.hpp"

namespace abele::train {

/// Null if no node computes the tensor.
OnnxNode* producerOf(const std::string& tensor, OnnxGraph& graph);

/// The nodes that lead to a tensor, last first: those that only move or cast elements, and then the
/// one that computes them, if there is one.
std::vector<OnnxNode*> pathTo(const std::string& tensor, OnnxGraph& graph);
/// The node that computes the elements of a tensor, or null.
OnnxNode* sourceOf(const std::string& tensor, OnnxGraph& graph);

/// Whether it turns scores into probabilities, or their logarithms.
bool givesProbabilities(const OnnxNode& node);

}  // namespace abele::train
