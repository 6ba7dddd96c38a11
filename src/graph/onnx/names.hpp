#pragma once

#include <set>
#include <string>
#include <vector>

#include "abele/onnx_model.hpp"

namespace abele {

/// The names of the graph's inputs and initializers, and of what its own nodes make.
std::set<std::string> namesDefinedIn(const OnnxGraph& graph);
/// Those, and the same of all graphs within it.
std::set<std::string> namesDefinedWithin(const OnnxGraph& graph);

/// The names that the graph, or one within it, takes from the graphs around it.
std::set<std::string> namesCapturedBy(const OnnxGraph& graph);

std::vector<std::string> outputNames(const OnnxModel& model);

/// Such as "[batch, 3, ?]".
std::string toString(const std::vector<OnnxDimension>& shape);

}  // namespace abele
