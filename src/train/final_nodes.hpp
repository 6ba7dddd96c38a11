// Walking back from a model's output.

#pragma once

#include <string>

#include "abele/onnx_model.hpp"

namespace abele::train {

/// Null if no node computes the tensor.
OnnxNode* producerOf(const std::string& tensor, OnnxGraph& graph);

/// The node that computes a tensor's elements, before any that only move or cast them. Or null.
OnnxNode* sourceOf(std::string tensor, OnnxGraph& graph);

/// Whether it turns scores into probabilities, or their logarithms.
bool givesProbabilities(const OnnxNode& node);

}  // namespace abele::train
