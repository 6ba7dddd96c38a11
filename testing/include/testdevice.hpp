#pragma once

#include <memory>
#include <string>

#include "popart/devicemanager.hpp"
#include "poplar/OptionFlags.hpp"

namespace popart {

enum class TestDeviceType { Cpu, Sim2, Sim21, Hw, IpuModel2, IpuModel21, OfflineIpu };

constexpr bool isSim(TestDeviceType type) {
  return type == TestDeviceType::Sim2 || type == TestDeviceType::Sim21;
}
constexpr bool isIpuModel(TestDeviceType type) {
  return type == TestDeviceType::IpuModel2 || type == TestDeviceType::IpuModel21;
}
constexpr bool isHw(TestDeviceType type) { return type == TestDeviceType::Hw; }

/// From an enumerator's name. Throws for any other.
TestDeviceType parseTestDeviceType(const std::string& name);

/// Every type has as many IPUs as are asked for, even Cpu. The pattern and options have no effect.
std::shared_ptr<DeviceInfo> createTestDevice(
    TestDeviceType type, unsigned numIPUs = 1, unsigned tilesPerIPU = 0,
    SyncPattern pattern = SyncPattern::Full, const poplar::OptionFlags& options = {},
    DeviceConnectionType connectionType = DeviceConnectionType::OnDemand);

}  // namespace popart

/// Where TEST_WITH_TARGET is defined, a Boost test takes this from `-- --device-type NAME`.
inline popart::TestDeviceType TEST_TARGET = popart::TestDeviceType::Cpu;

#ifdef TEST_WITH_TARGET
#include <boost/test/unit_test.hpp>

struct TestTargetFromCommandLine {
  void setup() {
    const auto& suite = boost::unit_test::framework::master_test_suite();
    for (int i = 1; i + 1 < suite.argc; ++i) {
      if (std::string(suite.argv[i]) != "--device-type") continue;
      TEST_TARGET = popart::parseTestDeviceType(suite.argv[i + 1]);
    }
  }
};

BOOST_TEST_GLOBAL_FIXTURE(TestTargetFromCommandLine);
#endif
