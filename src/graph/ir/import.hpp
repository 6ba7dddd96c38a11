#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "abele/onnx_model.hpp"
#include "popart/graph.hpp"
#include "popart/inputshapeinfo.hpp"

namespace abele {

using Opsets = std::map<std::string, std::int64_t>;

/// Adds a Stream for each input that must be fed, with its symbolic dimensions bound by `shapes`.
void importInputs(popart::Graph& graph, const OnnxGraph& source,
                  const popart::InputShapeInfo& shapes);

/// Adds a Variable if it is `trainable` and floating point, and otherwise a Const.
void importInitializer(popart::Graph& graph, const OnnxInitializer& initializer, bool trainable);

/// The definition that serves the node, or null if Abele has none.
const Operator* findOperator(const OnnxNode& node, const Opsets& opsets);

/// The tensors that some node needs before the model runs, such as a Dropout's ratio, and
/// all that those are computed from.
std::set<std::string> staticInputsOf(const OnnxGraph& source, const Opsets& opsets);

/// Adds the node's ops, and gives their results the names of its outputs. Its inputs must be in the
/// graph already. An error names the node.
void importNode(popart::Graph& graph, const OnnxNode& node, const Opsets& opsets);

/// Imports all the nodes. An error about unsupported operators lists them all.
void importNodes(popart::Graph& graph, const OnnxGraph& source, const Opsets& opsets);

}  // namespace abele
