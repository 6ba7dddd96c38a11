#include "popops/Sort.hpp"

#include "poplibs/checks.hpp"
#include "poplibs/lookup.hpp"
#include "poplibs/ordering.hpp"
#include "popops/Cast.hpp"
#include "popops/TopK.hpp"

namespace popops {
namespace {

using abele::poplibs::check;
using abele::poplibs::TopK;
using poplar::DebugContext;
using poplar::Graph;
using poplar::Tensor;
using poplar::program::Sequence;

Tensor follow(Graph& graph, const Tensor& values, const Tensor& positions, std::int64_t axis,
              Sequence& prog, const DebugContext& name) {
  return abele::poplibs::gatherAlong(graph, values, positions, axis,
                                     {abele::program::OutOfRange::Skip}, prog, name);
}

void requireSameShape(const Tensor& keys, const Tensor& values, const DebugContext& name) {
  check(keys.shape() == values.shape(), "{}: the keys have the shape {}, but the values {}",
        name.getPathName(), keys.shape(), values.shape());
}

TopK best(Graph& graph, Sequence& prog, const Tensor& keys, const TopKParams& params,
          const DebugContext& name) {
  const std::int64_t axis = std::int64_t{keys.rank()} - 1;
  TopK top = abele::poplibs::topK(graph, keys, axis, params.k, params.largest, prog, name);
  if (params.sortOrder != (params.largest ? SortOrder::ASCENDING : SortOrder::DESCENDING))
    return top;
  // Reversing would put equal keys out of order.
  const TopK turned =
      abele::poplibs::topK(graph, top.values, axis, params.k, !params.largest, prog, name);
  return {turned.values, follow(graph, top.indices, turned.indices, axis, prog, name)};
}

TopK ascending(Graph& graph, const Tensor& keys, unsigned dimension, Sequence& prog,
               const DebugContext& name) {
  const auto length = static_cast<std::int64_t>(keys.dim(dimension));
  return abele::poplibs::topK(graph, keys, dimension, length, false, prog, name);
}

}  // namespace

Tensor topK(Graph& graph, Sequence& prog, const Tensor& keys, const TopKParams& params,
            const DebugContext& debugContext) {
  return best(graph, prog, keys, params, {debugContext, "topK"}).values;
}

std::pair<Tensor, Tensor> topKKeyValue(Graph& graph, Sequence& prog, const Tensor& keys,
                                       const Tensor& values, const TopKParams& params,
                                       const DebugContext& debugContext) {
  const DebugContext name(debugContext, "topK");
  requireSameShape(keys, values, name);
  const TopK top = best(graph, prog, keys, params, name);
  return {top.values, follow(graph, values, top.indices, keys.rank() - 1, prog, name)};
}

std::pair<Tensor, Tensor> topKWithPermutation(Graph& graph, Sequence& prog, const Tensor& keys,
                                              const TopKParams& params,
                                              const DebugContext& debugContext) {
  const DebugContext name(debugContext, "topK");
  const TopK top = best(graph, prog, keys, params, name);
  return {top.values, cast(graph, top.indices, poplar::UNSIGNED_INT, prog, name)};
}

Tensor sort(Graph& graph, const Tensor& keys, unsigned dimension, Sequence& prog,
            const DebugContext& debugContext) {
  return ascending(graph, keys, dimension, prog, {debugContext, "sort"}).values;
}

void sortInPlace(Graph& graph, const Tensor& keys, unsigned dimension, Sequence& prog,
                 const DebugContext& debugContext) {
  castWithOutput(graph, sort(graph, keys, dimension, prog, debugContext), keys, prog, debugContext);
}

Tensor sortKeyValue(Graph& graph, const Tensor& keys, const Tensor& values, unsigned dimension,
                    Sequence& prog, const DebugContext& debugContext) {
  const DebugContext name(debugContext, "sort");
  requireSameShape(keys, values, name);
  return follow(graph, values, ascending(graph, keys, dimension, prog, name).indices, dimension,
                prog, name);
}

void sortKeyValueInPlace(Graph& graph, const Tensor& keys, const Tensor& values, unsigned dimension,
                         Sequence& prog, const DebugContext& debugContext) {
  const DebugContext name(debugContext, "sort");
  requireSameShape(keys, values, name);
  const TopK sorted = ascending(graph, keys, dimension, prog, name);
  castWithOutput(graph, follow(graph, values, sorted.indices, dimension, prog, name), values, prog,
                 name);
  castWithOutput(graph, sorted.values, keys, prog, name);
}

}  // namespace popops
