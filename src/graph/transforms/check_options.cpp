#include "abele/ranks.hpp"
#include "core/error.hpp"
#include "graph/ir/node.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/adam.hpp"
#include "popart/ir.hpp"

namespace abele {
namespace {

void checkLossScaling(const popart::Ir& ir) {
  const popart::SessionOptions& options = ir.getSessionOptions();
  const popart::AutomaticLossScalingSettings& settings = options.automaticLossScalingSettings;
  require(ir.isTraining(), "automatic loss scaling is for training: turn it off in inference");
  require(!ir.getOptimizer().lossScaling().isConst(),
          "automatic loss scaling changes the loss scale, but the optimizer's lossScaling is "
          "const: give it as ({}, false)",
          ir.getOptimizer().lossScaling().val());
  require(!options.enablePipelining || options.enableGradientAccumulation,
          "automatic loss scaling in a pipeline needs enableGradientAccumulation, so that the "
          "scale changes only when the pipeline is empty");
  const auto* adam = dynamic_cast<const popart::Adam*>(&ir.getOptimizer());
  require(adam == nullptr || !adam->useScaledOptimizerState(),
          "automatic loss scaling cannot rescale Adam's moments: turn scaledOptimizerState off");

  const bool byList = settings.gradientTensorTrackingMethod ==
                      popart::GradientTensorTrackingMethod::GradientsOfUserSpecifiedTensors;
  require(byList || !settings.toTrackTensors,
          "toTrackTensors needs the gradientTensorTrackingMethod GradientsOfUserSpecifiedTensors");
  require(!byList || (settings.toTrackTensors && !settings.toTrackTensors->empty()),
          "GradientsOfUserSpecifiedTensors needs at least one tensor in toTrackTensors");
  const auto requireFraction = [](std::string_view name, float value) {
    require(0 <= value && value <= 1, "{} must be in [0, 1], but is {}", name, value);
  };
  requireFraction("binEdgeLocation", settings.binEdgeLocation);
  requireFraction("thresholdUpperCountProportion", settings.thresholdUpperCountProportion);
  require(settings.updatePeriod >= 1, "updatePeriod must be at least 1, but is {}",
          settings.updatePeriod);
}

void checkReplicas(const popart::Ir& ir) {
  // Each replica is a thread.
  constexpr std::int64_t mostReplicas = 1024;
  const popart::SessionOptions& options = ir.getSessionOptions();
  const std::int64_t count = options.replicatedGraphCount;
  require(1 <= count && count <= mostReplicas, "replicatedGraphCount must be 1 to {}, but is {}",
          mostReplicas, count);
  require(options.enableReplicatedGraphs || count == 1,
          "replicatedGraphCount is {}, so enableReplicatedGraphs must be set", count);
  const popart::DeviceInfo& device = *ir.getDeviceInfo();
  require(device.getType() == popart::DeviceType::Cpu || device.getNumIpus() % count == 0,
          "{} replicas cannot share {} IPUs equally: ask for a device with a multiple of {}", count,
          device.getNumIpus(), count);
}

void checkRanks(const popart::SessionOptions& options) {
  const std::int64_t each = options.replicatedGraphCount;
  if (!options.enableDistributedReplicatedGraphs) {
    require(options.globalReplicaOffset == 0 &&
                (options.globalReplicationFactor == 1 || options.globalReplicationFactor == each),
            "globalReplicationFactor is {} and globalReplicaOffset is {}, so "
            "enableDistributedReplicatedGraphs must be set",
            options.globalReplicationFactor, options.globalReplicaOffset);
    return;
  }
  require(options.globalReplicationFactor == rankCount() * each,
          "globalReplicationFactor is {}, but there are {} rank(s) with {} replica(s) each; a "
          "launcher such as mpirun starts the ranks",
          options.globalReplicationFactor, rankCount(), each);
  require(options.globalReplicaOffset == rank() * each,
          "globalReplicaOffset is {}, but the replicas of rank {} start at {}",
          options.globalReplicaOffset, rank(), rank() * each);
}

}  // namespace

void checkOptions(const popart::Ir& ir) {
  const popart::SessionOptions& options = ir.getSessionOptions();
  checkReplicas(ir);
  checkRanks(options);
  require(options.accumulationFactor >= 1, "accumulationFactor must be at least 1, but is {}",
          options.accumulationFactor);
  require(options.enableGradientAccumulation || options.accumulationFactor == 1,
          "accumulationFactor is {}, so enableGradientAccumulation must be set",
          options.accumulationFactor);
  require(ir.isTraining() || !options.enableGradientAccumulation,
          "enableGradientAccumulation is for training: use batchesPerStep in inference");
  require(computeType(options.mixedPrecision) == DataType::FLOAT,
          "mixedPrecision must be FLOAT, FLOAT16 or BFLOAT16, but is {}", options.mixedPrecision);
  if (options.automaticLossScalingSettings.enabled) checkLossScaling(ir);
  require(ir.isTraining() || ir.getDataFlow().nAnchors() > 0,
          "an inference session needs an anchor: name a tensor to return in its DataFlow");
}

}  // namespace abele
