#pragma once

#include <map>
#include <set>
#include <string>

#include "abele/onnx_model.hpp"

namespace abele {

using Renaming = std::map<std::string, std::string>;

/// The names of the graph's inputs and initializers, and of what its own nodes make.
std::set<std::string> namesDefinedIn(const OnnxGraph& graph);

/// The names that the graph, or one within it, takes from the graphs around it.
std::set<std::string> namesCapturedBy(const OnnxGraph& graph);

/// Renames tensors throughout the graph, and where the graphs within it capture them.
OnnxGraph renamed(OnnxGraph graph, const Renaming& renaming);

}  // namespace abele
