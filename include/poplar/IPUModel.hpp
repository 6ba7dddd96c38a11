#pragma once

#include <string>

#include "poplar/Device.hpp"
#include "poplar/OptionFlags.hpp"

namespace poplar {

/// Describes a device of any size. Set the fields, then call createDevice.
struct IPUModel {
  /// `version` is "ipu1", "ipu2" or "ipu21".
  explicit IPUModel(const std::string& version = "ipu2");

  /// Halves are always accurate.
  Device createDevice(const OptionFlags& options = {}, bool accurateHalf = false) const;

  std::string IPUVersion;
  unsigned numIPUs = 1;
  unsigned tilesPerIPU = 1472;
  unsigned numWorkerContexts = 6;
  unsigned memoryBytesPerTile = 624 * 1024;
  double tileClockFrequency = 1.33e9;
  /// Has no effect.
  bool compileIPUCode = true;
};

}  // namespace poplar
