#include <cstring>

#include "poplar/DeviceManager.hpp"
#include "poplar/IPUModel.hpp"
#include "poplar/internals.hpp"

namespace poplar {
namespace {

using abele::Half;
using abele::require;

// The halves are in the user's memory, which may be of any type and alignment.
template <class T>
void fromHalves(const void* source, T* destination, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    Half half;
    std::memcpy(&half.bits, static_cast<const std::byte*>(source) + i * sizeof half, sizeof half);
    destination[i] = static_cast<float>(half);
  }
}

template <class T>
void toHalves(const T* source, void* destination, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const Half half(source[i]);
    std::memcpy(static_cast<std::byte*>(destination) + i * sizeof half, &half.bits, sizeof half);
  }
}

}  // namespace

std::string toString(TargetType type) {
  switch (type) {
    case TargetType::IPU: return "IPU";
    case TargetType::IPU_MODEL: return "IPU_MODEL";
    case TargetType::CPU: return "CPU";
  }
  abele::bug("a known target type");
}

Target Target::createCPUTarget(bool /*accurateHalf*/, unsigned numIPUs) {
  return Target().createVirtualTarget(numIPUs, 1);
}

Target Target::createIPUTarget(unsigned numIPUs, const std::string& system) {
  return createIPUTarget(numIPUs, IPUModel(system).tilesPerIPU, system);
}

Target Target::createIPUTarget(unsigned numIPUs, unsigned tilesPerIPU, const std::string& system) {
  Target target = IPUModel(system).createDevice().getTarget();
  target.type_ = TargetType::IPU;
  return target.createVirtualTarget(numIPUs, tilesPerIPU);
}

Target Target::createVirtualTarget(unsigned numIPUs, unsigned tilesPerIPU) const {
  require<poplar_error>(numIPUs > 0 && tilesPerIPU > 0,
                        "a target needs at least one tile, not {} IPUs of {} tiles", numIPUs,
                        tilesPerIPU);
  Target target = *this;
  target.numIPUs_ = numIPUs;
  target.tilesPerIPU_ = tilesPerIPU;
  return target;
}

std::size_t Target::getTypeSize(const Type& type) const {
  return type == QUARTER ? 1 : abele::sizeOf(abele::dataTypeOf(type));
}

unsigned Target::getVectorWidth(const Type& type) const {
  return getDataPathWidth() / 8 / getTypeSize(type);
}

IPUModel::IPUModel(const std::string& version) : IPUVersion(version) {
  require<poplar_error>(version == "ipu1" || version == "ipu2" || version == "ipu21",
                        "unknown IPU version '{}'; the versions are ipu1, ipu2 and ipu21", version);
  if (version == "ipu1") {
    tilesPerIPU = 1216;
    memoryBytesPerTile = 256 * 1024;
    tileClockFrequency = 1.6e9;
  }
}

Device IPUModel::createDevice(const OptionFlags& /*options*/, bool /*accurateHalf*/) const {
  Target target = Target().createVirtualTarget(numIPUs, tilesPerIPU);
  target.type_ = TargetType::IPU_MODEL;
  target.architecture_ = IPUVersion;
  target.numWorkerContexts_ = numWorkerContexts;
  target.bytesPerTile_ = memoryBytesPerTile;
  target.tileClockFrequency_ = tileClockFrequency;
  return Device(target);
}

std::size_t DeviceManager::getNumDevices() const { return 7; }

Device DeviceManager::getDevice(unsigned id) const {
  require<poplar_error>(id < getNumDevices(), "there is no device {}; the last is {}", id,
                        getNumDevices() - 1);
  return Device(Target::createIPUTarget(1U << id, "ipu2"), id);
}

std::vector<Device> DeviceManager::getDevices() const {
  std::vector<Device> devices;
  devices.reserve(getNumDevices());
  for (unsigned id = 0; id < getNumDevices(); ++id) devices.push_back(getDevice(id));
  return devices;
}

std::vector<Device> DeviceManager::getDevices(TargetType type, unsigned numIPUs) const {
  std::vector<Device> devices = getDevices();
  std::erase_if(devices, [&](const Device& device) {
    return device.getTarget().getTargetType() != type || device.getTarget().getNumIPUs() != numIPUs;
  });
  return devices;
}

void copyDeviceHalfToFloat(const Target&, const void* source, float* destination,
                           std::size_t count) {
  fromHalves(source, destination, count);
}

void copyDeviceHalfToDouble(const Target&, const void* source, double* destination,
                            std::size_t count) {
  fromHalves(source, destination, count);
}

void copyFloatToDeviceHalf(const Target&, const float* source, void* destination,
                           std::size_t count) {
  toHalves(source, destination, count);
}

void copyDoubleToDeviceHalf(const Target&, const double* source, void* destination,
                            std::size_t count) {
  toHalves(source, destination, count);
}

}  // namespace poplar
