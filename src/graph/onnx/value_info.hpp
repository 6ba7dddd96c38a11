#pragma once

#include <set>
#include <string>

#include "abele/onnx_model.hpp"

namespace abele {

/// Forgets the types and shapes that the graph states for these tensors between its nodes.
void dropValueInfo(OnnxGraph& graph, const std::set<std::string>& tensors);

}  // namespace abele
