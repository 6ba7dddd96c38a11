// A model's head is the layer that gives each class its score.

#pragma once

#include <string>
#include <vector>

#include "abele/trainer.hpp"

namespace abele::train {

/// The Gemm, MatMul or Conv whose scores become `output`, or null.
const OnnxNode* findHead(const std::string& output, const OnnxGraph& graph);

/// If the options set a number of classes, gives the head new random weights for that many, and
/// changes the shapes behind it to match. Returns the weights' names. Throws if there is no head.
std::vector<std::string> replaceHead(OnnxModel& model, const TrainerOptions& options);

}  // namespace abele::train
