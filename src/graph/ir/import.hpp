#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "abele/onnx_model.hpp"
#include "graph/ir/value.hpp"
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

/// The version of the node's domain that the model imports. Throws if it is too old or new.
std::int64_t opsetOf(const OnnxNode& node, const Opsets& opsets);
/// What errors and profiles call it, such as "node 'fc1' (Gemm)".
std::string describe(const OnnxNode& node);
/// For the ops that a node expands into, with the annotations among its attributes.
popart::Op::Settings settingsFor(popart::Graph& graph, const std::string& name,
                                 const std::string& origin, const Attributes& attributes);
/// None for the empty name. Throws if the graph has no such tensor.
Value inputNamed(const popart::Graph& graph, const std::string& name);
/// Throws for the operators that Abele lacks, and lists them all.
void requireSupported(const std::vector<OnnxNode>& nodes, const Opsets& opsets);

/// Adds the node's ops, and gives their results the names of its outputs. Its inputs must be in the
/// graph already. An error names the node.
void importNode(popart::Graph& graph, const OnnxNode& node, const Opsets& opsets);

/// Imports all the nodes of a body.
void importNodes(popart::Graph& graph, const OnnxGraph& source, const Opsets& opsets);

}  // namespace abele
