// The transforms of the op graph. transforms.cpp gives their order.

#pragma once

#include <functional>

#include "graph/ir/value.hpp"

namespace abele {

/// Takes an imported graph to one that is ready to be lowered.
void applyTransforms(popart::Graph& graph);
/// Refuses, by name, the session options that contradict each other or the kind of session.
void checkOptions(const popart::Ir& ir);
/// Throws for an anchor that the transformed graph does not compute.
void checkAnchors(const popart::Ir& ir);

/// Computes now what depends on constants alone. Views of constants stay, since they cost nothing.
/// Where weights may change, so do the casts and other conversions of large constants.
void foldConstants(popart::Graph& graph);
/// The same, with another function in the place of abele::evaluate.
void foldConstantsBy(popart::Graph& graph,
                     const std::function<std::vector<Array>(const Values&)>& evaluator);

/// Repeats those conversions before each op that reads one, so that no result is held for long.
void convertWeightsAtUses(popart::Graph& graph);

/// Turns the nodes that exporters write for GELU into one op, whose gradient needs only its input.
void recogniseGelu(popart::Graph& graph);

/// The same for a LogSoftmax. The one op keeps the digits of a log probability that is near 0.
void recogniseLogSoftmax(popart::Graph& graph);

/// Lets gradients pass straight through the rounding of quantisation, where it does not saturate.
void passThroughQuantization(popart::Graph& graph);

/// Removes the ops that neither an anchor, the loss, an update nor a side effect needs.
void prune(popart::Graph& graph);

/// Gives each op its virtual graph, or checks those given by hand. Drops unwanted annotations.
void placeVirtualGraphs(popart::Graph& graph);

/// Gives each forward op its pipeline stage, counted from 0 with no gaps.
void numberStages(popart::Graph& graph);

/// Makes a 16-bit model compute in FLOAT, Variables too. Its inputs, its constants and the results
/// that are `kept` stay in their types.
void widenHalves(popart::Graph& graph, const std::vector<TensorId>& kept);

/// mixPrecision leaves an op that has this attribute in float.
inline constexpr const char* keepsPrecisionAttribute = "__keeps_precision";

/// Moves a FLOAT model's products, and the activations between them, to a 16-bit type.
void mixPrecision(popart::Graph& graph);

/// Marks the tensors whose gradients the user wants automatic loss scaling to track.
void insertLossScaleProxies(popart::Graph& graph);
/// The gradients that the session's tracking method selects. It removes the proxies that mark them.
Values takeTrackedGradients(popart::Graph& graph, Value lossScale);

/// Adds the histograms of gradients, and the factor on the loss scale that they steer.
void scaleLoss(popart::Graph& graph);

/// Adds the gradient of the scaled loss for each tensor that one reaches, as Gradient___<id>.
void differentiate(popart::Graph& graph);

/// Adds the sum of gradients over micro-batches and then replicas, and the update of each weight.
void addOptimizer(popart::Graph& graph);

/// Settles which views get memory of their own. Later transforms change how many ops read a view,
/// and must not change a layout, since that may change the order of a sum.
void markSharedViews(popart::Graph& graph);

/// Marks forward ops as Checkpoint or Recompute by autoRecomputation, or checks the manual marks.
void markRecomputation(popart::Graph& graph);

/// Makes the backward pass compute again what the ops that are marked Recompute gave.
void recompute(popart::Graph& graph);

/// Puts the backward pass and the updates in pipeline stages, and makes the stages independent.
void buildPipeline(popart::Graph& graph);

}  // namespace abele
