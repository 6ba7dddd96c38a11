#pragma once

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

// Outputs are [batch, classes], and labels one integer for each row. A row whose label is
// MASKED_LABEL_CODE (popops/Encoding.hpp) has no loss and no deltas, and is not correct.

namespace popnn {

enum LossType {
  /// Half the sum of the squared deltas.
  SUM_SQUARED_LOSS,
  /// Minus the logarithm of the label's output, which is a probability.
  CROSS_ENTROPY_LOSS,
};

/// Writes each row's loss, and the outputs less the one-hot labels.
poplar::program::Program calcLoss(poplar::Graph& graph, const poplar::Tensor& outputs,
                                  const poplar::Tensor& labels, const poplar::Tensor& loss,
                                  const poplar::Tensor& deltas, LossType type,
                                  const poplar::DebugContext& debugContext = {});
/// The same, and calcAccuracy.
poplar::program::Program calcLoss(poplar::Graph& graph, const poplar::Tensor& outputs,
                                  const poplar::Tensor& labels, const poplar::Tensor& loss,
                                  const poplar::Tensor& deltas, const poplar::Tensor& numCorrect,
                                  LossType type, const poplar::DebugContext& debugContext = {});
/// Adds to `numCorrect` the number of rows whose greatest output is the label's.
poplar::program::Program calcAccuracy(poplar::Graph& graph, const poplar::Tensor& outputs,
                                      const poplar::Tensor& labels,
                                      const poplar::Tensor& numCorrect,
                                      const poplar::DebugContext& debugContext = {});

/// For each row of a matrix, the first such column, as UNSIGNED_INT.
poplar::Tensor argMax(poplar::Graph& graph, const poplar::Tensor& matrix,
                      poplar::program::Sequence& prog,
                      const poplar::DebugContext& debugContext = {});
poplar::Tensor argMin(poplar::Graph& graph, const poplar::Tensor& matrix,
                      poplar::program::Sequence& prog,
                      const poplar::DebugContext& debugContext = {});

}  // namespace popnn
