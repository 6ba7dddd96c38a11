#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "popart/iputuning.hpp"
#include "popart/op.hpp"

namespace popart {

/// How ops are given to IPUs: not at all, by Builder::virtualGraph, or by their estimated cost.
enum class VirtualGraphMode { Off, Manual, Auto, ExecutionPhases };

/// Which forward ops run again in the backward pass, so that their results need not be kept.
enum class RecomputationType {
  None,
  /// All but those at cuts of the schedule where little is alive.
  Standard,
  NormOnly,
  /// All of a pipeline stage, from its inputs and checkpoints.
  Pipeline,
  /// All but checkpoints and the ops after the last one.
  RecomputeAll,
};

/// What stands in for the inputs. Unless it is Off, a run reads and writes none of its buffers.
enum class SyntheticDataMode { Off, Zeros, RandomNormal, RandomUniform };

enum class GradientTensorTrackingMethod {
  AllNonViewChangingGradientTensors,
  ConvAndMatmulGradients,
  /// The gradients of AutomaticLossScalingSettings::toTrackTensors.
  GradientsOfUserSpecifiedTensors,
};

/// Halves the loss scale when too many FLOAT16 gradients come near overflow, and else doubles it.
struct AutomaticLossScalingSettings {
  bool enabled = false;
  /// Forward tensors.
  std::optional<std::vector<TensorId>> toTrackTensors;
  /// Where "near overflow" starts, as a fraction of the largest FLOAT16.
  float binEdgeLocation = 0.125F;
  /// The fraction of elements that may lie there.
  float thresholdUpperCountProportion = 1e-7F;
  /// The number of weight updates between two changes of the scale.
  int updatePeriod = 1;
  GradientTensorTrackingMethod gradientTensorTrackingMethod =
      GradientTensorTrackingMethod::AllNonViewChangingGradientTensors;
};

/// The fields that it inherits have no effect.
struct SessionOptions : IpuTuning {
  /// In inference, initializers become constants, which can be folded but not written.
  bool constantWeights = true;

  /// One update for each `accumulationFactor` micro-batches.
  bool enableGradientAccumulation = false;
  std::int64_t accumulationFactor = 1;
  /// Copies of the model, each with its own micro-batches, whose gradients are reduced together.
  bool enableReplicatedGraphs = false;
  std::int64_t replicatedGraphCount = 1;
  /// The replicas of all ranks under a launcher work together. Each rank has
  /// `replicatedGraphCount` of the `globalReplicationFactor`, from number `globalReplicaOffset` on.
  bool enableDistributedReplicatedGraphs = false;
  std::int64_t globalReplicationFactor = 1;
  std::int64_t globalReplicaOffset = 0;
  /// Whether the gradients of micro-batches and replicas are summed or averaged.
  ReductionType accumulationAndReplicationReductionType = ReductionType::Sum;

  VirtualGraphMode virtualGraphMode = VirtualGraphMode::Off;
  /// Stages work on successive micro-batches at the same time.
  bool enablePipelining = false;
  RecomputationType autoRecomputation = RecomputationType::None;
  AutomaticLossScalingSettings automaticLossScalingSettings;
  /// Abele's own. With FLOAT16 or BFLOAT16, a FLOAT model's convolutions and matrix products, and
  /// the activations between them, are in that type. Weights, inputs and anchors stay FLOAT.
  DataType mixedPrecision = DataType::FLOAT;

  SyntheticDataMode syntheticDataMode = SyntheticDataMode::Off;
  /// ai.graphcore's GroupNormalization puts channel c in group c % groups.
  bool groupNormStridedChannelGrouping = false;
  /// modelToHost leaves out the optimizer's state.
  bool disableOptimizerStateTensorStreams = false;

  /// With "FINAL" or "ALL" among them, the finished IR is drawn in `logDir`, as FINAL.dot.
  std::set<std::string> dotChecks;
  std::string logDir;
  /// Passed to poplar::Engine. "abele.threads" sets the number of threads.
  std::map<std::string, std::string> engineOptions;

  std::int64_t getAccumulationFactor() const {
    return enableGradientAccumulation ? accumulationFactor : 1;
  }
  std::int64_t getGlobalReplicationFactor() const {
    if (enableDistributedReplicatedGraphs) return globalReplicationFactor;
    return enableReplicatedGraphs ? replicatedGraphCount : 1;
  }
  bool autoRecomputationEnabled() const { return autoRecomputation != RecomputationType::None; }
};

}  // namespace popart
