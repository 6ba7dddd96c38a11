#include "popart/tensornames.hpp"

namespace popart {

std::vector<std::string> reservedOptimizerStatePrefixes() {
  return {reservedAcclPrefix(),
          reservedAccl1Prefix(),
          reservedAccl2Prefix(),
          reservedAccl3Prefix(),
          reservedStepPrefix(),
          reservedLossScaleUpdateFactorId(),
          reservedLossScaleUpdateCounterId()};
}

std::vector<std::string> reservedPrefixes() {
  std::vector<std::string> prefixes = reservedOptimizerStatePrefixes();
  prefixes.insert(prefixes.end(),
                  {reservedGradientPrefix(), reservedAccumPrefix(), reservedUpdatedVarPrefix(),
                   reservedStashedPrefix(), reservedRestoredPrefix(), reservedRandomSeedPrefix(),
                   "___default___", "___specific___"});
  return prefixes;
}

}  // namespace popart
