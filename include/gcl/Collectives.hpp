// Operations between the replicas of a graph, which must all run them in the same order.
// Values are combined in the order of the replicas, 16-bit floats in float, and every replica of a
// group gets the same bits. The options have no effect.

#pragma once

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

namespace gcl {

enum class CollectiveOperator {
  ADD,
  MEAN,
  MUL,
  MIN,
  MAX,
  LOGICAL_AND,
  LOGICAL_OR,
  /// The sum of the squares.
  SQUARE_ADD,
  /// Each replica keeps its own values.
  LOCAL,
};

/// How N replicas fall into groups of k.
enum class CommGroupType {
  /// One group of all.
  ALL,
  /// {0, 1, ..., k - 1}, {k, k + 1, ...}, ...
  CONSECUTIVE,
  /// {0, N / k, 2 N / k, ...}, {1, N / k + 1, ...}, ...
  ORTHOGONAL,
};

struct CommGroup {
  CommGroup() = default;
  CommGroup(CommGroupType groupType, unsigned groupSize)
      : type(groupType), replicaGroupSize(groupSize) {}

  CommGroupType type = CommGroupType::ALL;
  /// It must divide the replication factor. 0 stands for that factor.
  unsigned replicaGroupSize = 0;
};

/// `destination` has the shape and type of `data`.
void allReduceToDestinationCrossReplica(poplar::Graph& graph, const poplar::Tensor& data,
                                        const poplar::Tensor& destination, CollectiveOperator op,
                                        poplar::program::Sequence& prog,
                                        const CommGroup& group = {},
                                        const poplar::DebugContext& debugContext = {},
                                        const poplar::OptionFlags& options = {});
void allReduceInPlaceCrossReplica(poplar::Graph& graph, const poplar::Tensor& data,
                                  CollectiveOperator op, poplar::program::Sequence& prog,
                                  const CommGroup& group = {},
                                  const poplar::DebugContext& debugContext = {},
                                  const poplar::OptionFlags& options = {});
poplar::Tensor allReduceCrossReplica(poplar::Graph& graph, const poplar::Tensor& data,
                                     CollectiveOperator op, poplar::program::Sequence& prog,
                                     const CommGroup& group = {},
                                     const poplar::DebugContext& debugContext = {},
                                     const poplar::OptionFlags& options = {});

/// `data` has rank 1. Member i of a group of k gets part i of the result, which zeros pad to k
/// equal parts.
poplar::Tensor reduceScatterCrossReplica(poplar::Graph& graph, const poplar::Tensor& data,
                                         CollectiveOperator op, poplar::program::Sequence& prog,
                                         const CommGroup& group = {},
                                         const poplar::DebugContext& debugContext = {},
                                         const poplar::OptionFlags& options = {});

/// The result has a new first dimension, with an entry for each member of the group.
poplar::Tensor allGatherCrossReplica(poplar::Graph& graph, const poplar::Tensor& data,
                                     poplar::program::Sequence& prog, const CommGroup& group = {},
                                     const poplar::DebugContext& debugContext = {},
                                     const poplar::OptionFlags& options = {});

/// Gives all members of a group the data of its member number `root`.
poplar::Tensor broadcastCrossReplica(poplar::Graph& graph, const poplar::Tensor& data,
                                     poplar::program::Sequence& prog, const CommGroup& group = {},
                                     unsigned root = 0,
                                     const poplar::DebugContext& debugContext = {},
                                     const poplar::OptionFlags& options = {});

// The same, between all replicas.

inline poplar::Tensor allReduceCrossReplica(poplar::Graph& graph, const poplar::Tensor& data,
                                            CollectiveOperator op, poplar::program::Sequence& prog,
                                            const poplar::DebugContext& debugContext,
                                            const poplar::OptionFlags& options = {}) {
  return allReduceCrossReplica(graph, data, op, prog, CommGroup(), debugContext, options);
}

inline void allReduceInPlaceCrossReplica(poplar::Graph& graph, const poplar::Tensor& data,
                                         CollectiveOperator op, poplar::program::Sequence& prog,
                                         const poplar::DebugContext& debugContext,
                                         const poplar::OptionFlags& options = {}) {
  allReduceInPlaceCrossReplica(graph, data, op, prog, CommGroup(), debugContext, options);
}

inline poplar::Tensor reduceScatterCrossReplica(poplar::Graph& graph, const poplar::Tensor& data,
                                                CollectiveOperator op,
                                                poplar::program::Sequence& prog,
                                                const poplar::DebugContext& debugContext,
                                                const poplar::OptionFlags& options = {}) {
  return reduceScatterCrossReplica(graph, data, op, prog, CommGroup(), debugContext, options);
}

inline poplar::Tensor allGatherCrossReplica(poplar::Graph& graph, const poplar::Tensor& data,
                                            poplar::program::Sequence& prog,
                                            const poplar::DebugContext& debugContext,
                                            const poplar::OptionFlags& options = {}) {
  return allGatherCrossReplica(graph, data, prog, CommGroup(), debugContext, options);
}

}  // namespace gcl
