#pragma once

#include <iosfwd>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace popart {

enum class DeviceType { IpuModel, Cpu, Ipu, OfflineIpu, Sim };
enum class SyncPattern { Full, SinglePipeline, ReplicaAndLadder };
enum class DeviceConnectionType { Always, OnDemand, Never };
enum class DeviceSelectionCriterion { First, Random };

/// Every device is this machine's CPU, with all its cores. Its IPUs are shares of them.
class DeviceInfo {
 public:
  /// With 0 tiles, it has as many as the type has by default.
  DeviceInfo(DeviceType type, int numIpus, int tilesPerIpu = 0,
             DeviceConnectionType connectionType = DeviceConnectionType::Always);

  DeviceType getType() const { return type_; }
  /// The device with the id i has i + 1 IPUs.
  int getId() const { return numIpus_ - 1; }
  int getNumIpus() const { return numIpus_; }
  int getTilesPerIPU() const { return tilesPerIpu_; }
  DeviceConnectionType getConnectionType() const { return connectionType_; }
  std::string toString() const;

  /// No device is ever taken, so this succeeds unless the connection type is Never.
  bool attach() { return attached_ = connectionType_ != DeviceConnectionType::Never; }
  void detach() { attached_ = false; }
  bool isAttached() const { return attached_; }

 private:
  DeviceType type_;
  int numIpus_;
  int tilesPerIpu_;
  DeviceConnectionType connectionType_;
  bool attached_;
};

std::ostream& operator<<(std::ostream& stream, const DeviceInfo& device);

/// Sync patterns, selection criteria and timeouts have no effect.
class DeviceManager {
 public:
  /// The keys are numIPUs and tilesPerIPU, and ipuVersion, compileIPUCode and syncPattern, which
  /// have no effect.
  using Options = std::map<std::string, std::string>;

  static DeviceManager& createDeviceManager();

  std::shared_ptr<DeviceInfo> createCpuDevice() const;
  std::shared_ptr<DeviceInfo> createIpuModelDevice(const Options& options) const;
  std::shared_ptr<DeviceInfo> createSimDevice(const Options& options) const;
  std::shared_ptr<DeviceInfo> createOfflineIPUDevice(const Options& options) const;

  std::shared_ptr<DeviceInfo> acquireAvailableDevice(
      int numIpus = 1, int tilesPerIpu = 0, SyncPattern pattern = SyncPattern::Full,
      DeviceConnectionType connectionType = DeviceConnectionType::Always,
      DeviceSelectionCriterion criterion = DeviceSelectionCriterion::First) const;
  template <class... Arguments>
  std::shared_ptr<DeviceInfo> tryAcquireAvailableDevice(Arguments... arguments) const {
    return acquireAvailableDevice(arguments...);
  }
  std::shared_ptr<DeviceInfo> acquireDeviceById(
      int id, SyncPattern pattern = SyncPattern::Full,
      DeviceConnectionType connectionType = DeviceConnectionType::Always) const;
  /// The one device that fits, not attached.
  std::vector<std::shared_ptr<DeviceInfo>> enumerateDevices(
      SyncPattern pattern = SyncPattern::Full, int numIpus = 1, DeviceType type = DeviceType::Ipu,
      DeviceConnectionType connectionType = DeviceConnectionType::Always,
      int tilesPerIpu = 0) const;

  void setOnDemandAttachTimeout(unsigned /*seconds*/) {}
};

}  // namespace popart
