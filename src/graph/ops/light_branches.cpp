#include "graph/ops/light_branches.hpp"

#include <algorithm>
#include <set>

#include "graph/ir/extent.hpp"
#include "graph/ir/functions.hpp"
#include "graph/ir/subgraph.hpp"
#include "graph/ops/branches.hpp"

namespace abele::ops {
namespace {

bool readsLiveRows(const Node& n, const OnnxNode& node) {
  return std::ranges::any_of(node.inputs, [&](const std::string& name) {
    return extentOf(n.graph().getTensors().find(name)).has_value();
  });
}

/// Whether it has only nodes that take little time, and that data cannot make fail.
bool onlyAverages(const Node& n, const OnnxGraph& graph, bool isGuarded = false) {
  static const std::set<std::string_view> onRows{"ReduceMean", "ReduceSum", "Shape"};
  static const std::set<std::string_view> onOthers{"Cast",     "CastLike", "Constant", "Greater",
                                                   "Identity", "If",       "Shape",    "Sub"};
  return std::ranges::all_of(graph.nodes, [&](const OnnxNode& node) {
    const bool isLight = readsLiveRows(n, node)
                             ? onRows.contains(node.type)
                             : onOthers.contains(node.type) || (isGuarded && node.type == "Div");
    const auto averages = [&](const OnnxGraph* inner) { return onlyAverages(n, *inner, true); };
    return isLight && node.domain.empty() && std::ranges::all_of(node.subgraphs(), averages);
  });
}

/// The tensor, its start and its end, if all that the graph does is to give a slice with a live
/// axis.
Values liveSliceIn(const Node& n, const OnnxGraph& graph) {
  if (graph.nodes.size() != 1 || graph.outputs.size() != 1) return {};
  const OnnxNode& node = graph.nodes.front();
  if (node.type != "Slice" || !node.domain.empty() || node.inputs.size() != 3 ||
      node.outputs != std::vector{graph.outputs.front().name}) {
    return {};
  }
  Values inputs;
  for (const std::string& name : node.inputs)
    inputs.emplace_back(n.graph().getTensors().find(name));
  const bool isOuter = std::ranges::all_of(inputs, &Value::operator bool);
  return isOuter && inputs[1].size() == 1 && inputs[2].size() == 1 && inputs[0].rank() > 0 &&
                 !extentOf(inputs[0]) && extentOf(stridedSlice(inputs, {}))
             ? inputs
             : Values();
}

}  // namespace

std::optional<Values> withoutBranching(const Node& node, Value condition) {
  const OnnxGraph& first = subgraphOf(node, "then_branch");
  const OnnxGraph& second = subgraphOf(node, "else_branch");
  if (const Values a = liveSliceIn(node, first), b = liveSliceIn(node, second);
      !a.empty() && !b.empty() && a[0] == b[0]) {
    const auto limit = [&](std::size_t i) {
      return where(condition, cast(a[i], DataType::INT64), cast(b[i], DataType::INT64));
    };
    return stridedSlice({a[0], limit(1), limit(2)}, {});
  }
  const auto hasRows = [&](const OnnxNode& each) { return readsLiveRows(node, each); };
  if (!onlyAverages(node, first) || !onlyAverages(node, second) ||
      first.outputs.size() != second.outputs.size() ||
      (std::ranges::none_of(first.nodes, hasRows) && std::ranges::none_of(second.nodes, hasRows))) {
    return std::nullopt;
  }
  Values results = inlineSubgraph(node, first, {});
  const Values others = inlineSubgraph(node, second, {});
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = choose(condition, results[i], others[i]);
  return results;
}

}  // namespace abele::ops
