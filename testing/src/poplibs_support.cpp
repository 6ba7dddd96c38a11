#include <algorithm>
#include <array>
#include <istream>
#include <ostream>
#include <poplar/IPUModel.hpp>
#include <poplibs_support/MultiArray.hpp>
#include <poplibs_support/TestDevice.hpp>
#include <string_view>

namespace poplibs_support {
namespace {

constexpr auto deviceNames =
    std::to_array<std::string_view>({"Cpu", "Sim2", "Sim21", "Hw", "IpuModel2", "IpuModel21"});

}  // namespace

std::ostream& operator<<(std::ostream& stream, DeviceType type) {
  return stream << deviceNames.at(static_cast<std::size_t>(type));
}

std::istream& operator>>(std::istream& stream, DeviceType& type) {
  std::string word;
  stream >> word;
  const auto* found = std::ranges::find(deviceNames, word);
  if (found == deviceNames.end()) {
    throw std::logic_error("'" + word + "' is not known. " + deviceTypeHelp);
  }
  type = static_cast<DeviceType>(found - deviceNames.begin());
  return stream;
}

TestDevice createTestDevice(DeviceType type, unsigned numIPUs,
                            boost::optional<unsigned> tilesPerIPU, bool /*compileIPUCode*/) {
  if (type == DeviceType::Cpu) return TestDevice(poplar::Device::createCPUDevice());
  poplar::IPUModel model(type == DeviceType::Sim21 || type == DeviceType::IpuModel21 ? "ipu21"
                                                                                     : "ipu2");
  model.numIPUs = numIPUs;
  model.tilesPerIPU = tilesPerIPU.value_or(model.tilesPerIPU);
  if (type == DeviceType::IpuModel2 || type == DeviceType::IpuModel21) {
    return TestDevice(model.createDevice());
  }
  return TestDevice(poplar::Device(
      poplar::Target::createIPUTarget(numIPUs, model.tilesPerIPU, model.IPUVersion)));
}

void forEachIndex(MultiArrayShapeRange shape,
                  const std::function<void(MultiArrayShapeRange)>& visit) {
  if (std::ranges::count(shape, 0) > 0) return;
  MultiArrayShape index(shape.size());
  std::size_t axis = 0;
  do {
    visit(index);
    for (axis = index.size(); axis > 0 && ++index[axis - 1] == shape[axis - 1]; --axis) {
      index[axis - 1] = 0;
    }
  } while (axis > 0);
}

}  // namespace poplibs_support
