#include "popart/devicemanager.hpp"

#include <array>
#include <charconv>
#include <ostream>
#include <set>

#include "core/error.hpp"

namespace popart {
namespace {

using abele::require;

int defaultTiles(DeviceType type) {
  if (type == DeviceType::Cpu) return 1;
  return type == DeviceType::Ipu || type == DeviceType::OfflineIpu ? 1472 : 4;
}

int countIn(const DeviceManager::Options& options, const std::string& key, int fallback) {
  if (!options.contains(key)) return fallback;
  const std::string& text = options.at(key);
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  require(error == std::errc() && end == text.data() + text.size(),
          "the device option {} must be a whole number, but is '{}'", key, text);
  return count;
}

std::shared_ptr<DeviceInfo> fromOptions(DeviceType type, const DeviceManager::Options& options,
                                        DeviceConnectionType connectionType) {
  const std::set<std::string> keys{"numIPUs", "tilesPerIPU", "ipuVersion", "compileIPUCode",
                                   "syncPattern"};
  for (const auto& [key, value] : options) {
    require(keys.contains(key), "there is no device option '{}': the options are {}", key,
            fmt::join(keys, ", "));
  }
  return std::make_shared<DeviceInfo>(type, countIn(options, "numIPUs", 1),
                                      countIn(options, "tilesPerIPU", 0), connectionType);
}

}  // namespace

DeviceInfo::DeviceInfo(DeviceType type, int numIpus, int tilesPerIpu,
                       DeviceConnectionType connectionType)
    : type_(type),
      numIpus_(numIpus),
      tilesPerIpu_(tilesPerIpu == 0 ? defaultTiles(type) : tilesPerIpu),
      connectionType_(connectionType),
      attached_(connectionType == DeviceConnectionType::Always) {
  require(numIpus_ > 0 && tilesPerIpu_ > 0, "a device cannot have {} IPUs of {} tiles", numIpus_,
          tilesPerIpu_);
}

std::string DeviceInfo::toString() const {
  constexpr std::array names{"IpuModel", "Cpu", "Ipu", "OfflineIpu", "Sim"};
  return fmt::format("{} device with {} x {} tiles, on this machine's CPU",
                     names.at(static_cast<std::size_t>(type_)), numIpus_, tilesPerIpu_);
}

std::ostream& operator<<(std::ostream& stream, const DeviceInfo& device) {
  return stream << device.toString();
}

DeviceManager& DeviceManager::createDeviceManager() {
  static DeviceManager manager;
  return manager;
}

std::shared_ptr<DeviceInfo> DeviceManager::createCpuDevice() const {
  return std::make_shared<DeviceInfo>(DeviceType::Cpu, 1);
}

std::shared_ptr<DeviceInfo> DeviceManager::createIpuModelDevice(const Options& options) const {
  return fromOptions(DeviceType::IpuModel, options, DeviceConnectionType::Always);
}

std::shared_ptr<DeviceInfo> DeviceManager::createSimDevice(const Options& options) const {
  return fromOptions(DeviceType::Sim, options, DeviceConnectionType::Always);
}

std::shared_ptr<DeviceInfo> DeviceManager::createOfflineIPUDevice(const Options& options) const {
  return fromOptions(DeviceType::OfflineIpu, options, DeviceConnectionType::Never);
}

std::shared_ptr<DeviceInfo> DeviceManager::acquireAvailableDevice(
    int numIpus, int tilesPerIpu, SyncPattern /*pattern*/, DeviceConnectionType connectionType,
    DeviceSelectionCriterion /*criterion*/) const {
  return std::make_shared<DeviceInfo>(DeviceType::Ipu, numIpus, tilesPerIpu, connectionType);
}

std::shared_ptr<DeviceInfo> DeviceManager::acquireDeviceById(
    int id, SyncPattern pattern, DeviceConnectionType connectionType) const {
  require(0 <= id && id < 65536, "there is no device with the id {}", id);
  return acquireAvailableDevice(id + 1, 0, pattern, connectionType);
}

std::vector<std::shared_ptr<DeviceInfo>> DeviceManager::enumerateDevices(
    SyncPattern /*pattern*/, int numIpus, DeviceType type, DeviceConnectionType connectionType,
    int tilesPerIpu) const {
  const auto device = std::make_shared<DeviceInfo>(type, numIpus, tilesPerIpu, connectionType);
  device->detach();
  return {device};
}

}  // namespace popart
