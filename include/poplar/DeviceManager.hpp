#pragma once

#include <cstddef>
#include <vector>

#include "poplar/Device.hpp"

namespace poplar {

/// Offers one device each of 1, 2, 4, ... 64 IPUs, numbered from 0, so that programs which insist
/// on hardware find some.
class DeviceManager {
 public:
  static DeviceManager createDeviceManager() { return {}; }

  std::size_t getNumDevices() const;
  Device getDevice(unsigned id) const;
  std::vector<Device> getDevices() const;
  /// The devices of this type that have exactly `numIPUs`.
  std::vector<Device> getDevices(TargetType type, unsigned numIPUs) const;
};

}  // namespace poplar
