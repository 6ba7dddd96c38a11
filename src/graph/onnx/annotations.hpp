// What a file says beside its computation. It stays in each `rest`, so that saving gives it back.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "abele/onnx_model.hpp"

namespace abele {

/// The strings or messages in a field that older ONNX libraries have no accessor for.
std::vector<std::string> fieldsNumbered(int number, const std::string& message);
/// The same, for a field that holds one string.
std::string textIn(int number, const std::string& message);

using Metadata = std::map<std::string, std::string>;

/// The name of the program that wrote the model, such as "pytorch".
std::string producerOf(const OnnxModel& model);
Metadata metadataOf(const OnnxGraph& graph);
/// From the `rest` of a node.
Metadata nodeMetadataIn(const std::string& rest);
/// For each tensor, besides the inputs and outputs, whose type the graph states.
std::map<std::string, Metadata> tensorMetadataOf(const OnnxGraph& graph);

}  // namespace abele
