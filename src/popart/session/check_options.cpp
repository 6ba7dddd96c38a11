#include "popart/session/check_options.hpp"

#include "core/error.hpp"
#include "popart/ir.hpp"

namespace abele {
namespace {

void refuseUnsupported(const popart::SessionOptions& options) {
  const auto refuse = [](bool isSet, std::string_view name) {
    require(!isSet, "the session option {} is not supported", name);
  };
  refuse(options.enablePipelining, "enablePipelining");

  refuse(options.autoRecomputationEnabled(), "autoRecomputation");

  refuse(options.replicatedGraphCount != 1, "replicatedGraphCount");

  refuse(options.automaticLossScalingSettings.enabled, "automaticLossScalingSettings");

  refuse(options.syntheticDataMode != popart::SyntheticDataMode::Off, "syntheticDataMode");
}

}  // namespace

void checkOptions(const popart::Ir& ir) {
  const popart::SessionOptions& options = ir.getSessionOptions();
  refuseUnsupported(options);
  require(options.accumulationFactor >= 1, "accumulationFactor must be at least 1, but is {}",
          options.accumulationFactor);
  require(options.enableGradientAccumulation || options.accumulationFactor == 1,
          "accumulationFactor is {}, so enableGradientAccumulation must be set",
          options.accumulationFactor);
  require(ir.isTraining() || !options.enableGradientAccumulation,
          "enableGradientAccumulation is for training: use batchesPerStep in inference");
  require(ir.isTraining() || ir.getDataFlow().nAnchors() > 0,
          "an inference session needs an anchor: name a tensor to return in its DataFlow");
}

}  // namespace abele
