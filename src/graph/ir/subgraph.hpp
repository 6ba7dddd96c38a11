#pragma once

#include <string_view>

#include "abele/onnx_model.hpp"
#include "graph/ir/inline_calls.hpp"
#include "graph/ir/node.hpp"
#include "graph/onnx/names.hpp"

namespace abele {

/// The graph that an attribute of the node holds.
const OnnxGraph& subgraphOf(const Node& node, std::string_view attribute);

/// Adds a copy of the subgraph's nodes to the node's graph, and returns its outputs. It may read
/// any tensor around it, or the one that `captures` puts in its place. Its own initializers are
/// constants.
Values inlineSubgraph(const Node& node, const OnnxGraph& subgraph, const Values& inputs,
                      Renaming captures = {});

/// The value that the Identity nodes of a subgraph hand on, to give this one.
Value beforeIdentities(Value value);

/// The value's id, which from now on no node's output can take over.
TensorId lastingName(Value value);

}  // namespace abele
