#pragma once

#include <memory>

namespace popart {

enum class DeviceType { IpuModel, Cpu, Ipu, OfflineIpu, Sim };

/// Every device is this machine's CPU, with all its cores.
class DeviceInfo {
 public:
  DeviceInfo(DeviceType type, int numIpus) : type_(type), numIpus_(numIpus) {}

  DeviceType getType() const { return type_; }
  int getNumIpus() const { return numIpus_; }

 private:
  DeviceType type_;
  int numIpus_;
};

class DeviceManager {
 public:
  static DeviceManager& createDeviceManager() {
    static DeviceManager manager;
    return manager;
  }

  std::shared_ptr<DeviceInfo> createCpuDevice() const {
    return std::make_shared<DeviceInfo>(DeviceType::Cpu, 1);
  }
};

}  // namespace popart
