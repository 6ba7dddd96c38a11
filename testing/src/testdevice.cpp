#include "testdevice.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "core/error.hpp"

namespace popart {
namespace {

DeviceType deviceTypeOf(TestDeviceType type) {
  if (isSim(type)) return DeviceType::Sim;
  if (isIpuModel(type)) return DeviceType::IpuModel;
  if (isHw(type)) return DeviceType::Ipu;
  return type == TestDeviceType::Cpu ? DeviceType::Cpu : DeviceType::OfflineIpu;
}

}  // namespace

TestDeviceType parseTestDeviceType(const std::string& name) {
  constexpr auto names = std::to_array<std::string_view>(
      {"Cpu", "Sim2", "Sim21", "Hw", "IpuModel2", "IpuModel21", "OfflineIpu"});
  const auto* found = std::ranges::find(names, name);
  abele::require(found != names.end(), "there is no device type '{}': the types are {}", name,
                 fmt::join(names, ", "));
  return static_cast<TestDeviceType>(found - names.begin());
}

std::shared_ptr<DeviceInfo> createTestDevice(TestDeviceType type, unsigned numIPUs,
                                             unsigned tilesPerIPU, SyncPattern /*pattern*/,
                                             const poplar::OptionFlags& /*options*/,
                                             DeviceConnectionType connectionType) {
  return std::make_shared<DeviceInfo>(deviceTypeOf(type), numIPUs, tilesPerIPU, connectionType);
}

}  // namespace popart
