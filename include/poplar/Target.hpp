#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "poplar/TargetType.hpp"
#include "poplar/Type.hpp"

namespace poplar {

/// The machine that a graph is written for. Its figures are the IPU's, for programs that lay out
/// their data by them. They limit nothing but the tile numbers.
class Target {
 public:
  /// The CPU target: one tile with one worker.
  Target() = default;

  static Target createCPUTarget(bool accurateHalf = false, unsigned numIPUs = 1);
  /// `system` is "ipu1", "ipu2" or "ipu21".
  static Target createIPUTarget(unsigned numIPUs, const std::string& system);
  static Target createIPUTarget(unsigned numIPUs, unsigned tilesPerIPU, const std::string& system);
  Target createVirtualTarget(unsigned numIPUs, unsigned tilesPerIPU) const;

  TargetType getTargetType() const { return type_; }
  StringRef getTargetArchString() const { return architecture_; }
  unsigned getNumIPUs() const { return numIPUs_; }
  unsigned getTilesPerIPU() const { return tilesPerIPU_; }
  unsigned getNumTiles() const { return numIPUs_ * tilesPerIPU_; }
  unsigned getNumWorkerContexts() const { return numWorkerContexts_; }
  unsigned getBytesPerTile() const { return bytesPerTile_; }
  std::uint64_t getMemoryBytes() const { return std::uint64_t{bytesPerTile_} * getNumTiles(); }
  double getTileClockFrequency() const { return tileClockFrequency_; }

  std::size_t getTypeSize(const Type& type) const;
  /// In bits.
  unsigned getDataPathWidth() const { return 64; }
  unsigned getVectorWidth(const Type& type) const;
  unsigned getFloatVectorWidth() const { return getVectorWidth(FLOAT); }
  unsigned getHalfVectorWidth() const { return getVectorWidth(HALF); }

 private:
  friend struct IPUModel;

  TargetType type_ = TargetType::CPU;
  std::string architecture_ = "cpu";
  unsigned numIPUs_ = 1;
  unsigned tilesPerIPU_ = 1;
  unsigned numWorkerContexts_ = 1;
  unsigned bytesPerTile_ = 624 * 1024;
  double tileClockFrequency_ = 1.33e9;
};

/// Convert `count` values between IEEE halves and the host's types, rounding to nearest even.
void copyDeviceHalfToFloat(const Target&, const void* source, float* destination,
                           std::size_t count);
void copyDeviceHalfToDouble(const Target&, const void* source, double* destination,
                            std::size_t count);
void copyFloatToDeviceHalf(const Target&, const float* source, void* destination,
                           std::size_t count);
void copyDoubleToDeviceHalf(const Target&, const double* source, void* destination,
                            std::size_t count);

}  // namespace poplar
