#pragma once

#include <boost/optional.hpp>
#include <iosfwd>
#include <poplar/Device.hpp>
#include <utility>

namespace poplibs_support {

/// All run on this machine's CPU. They differ only in the Target that they report.
enum class DeviceType { Cpu, Sim2, Sim21, Hw, IpuModel2, IpuModel21 };

inline const char* const deviceTypeHelp =
    "Device type: Cpu | Sim2 | Sim21 | Hw | IpuModel2 | IpuModel21";

std::ostream& operator<<(std::ostream& stream, DeviceType type);
/// Throws std::logic_error for a word that is not an enumerator.
std::istream& operator>>(std::istream& stream, DeviceType& type);

class TestDevice {
 public:
  explicit TestDevice(poplar::Device device) : device_(std::move(device)) {}

  const poplar::Target& getTarget() const { return device_.getTarget(); }

  /// Calls `function` with the device, which needs no attaching.
  template <class Function>
  void bind(Function&& function) const {
    std::forward<Function>(function)(device_);
  }

 private:
  poplar::Device device_;
};

/// Without a count of tiles, an IPU has all of its own. Cpu has one tile, whatever is asked.
TestDevice createTestDevice(DeviceType type, unsigned numIPUs = 1,
                            boost::optional<unsigned> tilesPerIPU = 1U,
                            bool compileIPUCode = false);

inline TestDevice createTestDeviceFullSize(DeviceType type, unsigned numIPUs = 1) {
  return createTestDevice(type, numIPUs, boost::none);
}

}  // namespace poplibs_support
