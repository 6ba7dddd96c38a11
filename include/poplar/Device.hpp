#pragma once

#include <utility>

#include "poplar/Target.hpp"

namespace poplar {

/// What an Engine is loaded on. Every device stands for this machine's CPU.
class Device {
 public:
  Device() = default;
  explicit Device(Target target, unsigned id = 0) : target_(std::move(target)), id_(id) {}

  static Device createCPUDevice(unsigned numIPUs = 1) {
    return Device(Target::createCPUTarget(false, numIPUs));
  }
  Device createVirtualDevice(unsigned tilesPerIPU) const {
    return Device(target_.createVirtualTarget(target_.getNumIPUs(), tilesPerIPU), id_);
  }

  const Target& getTarget() const { return target_; }
  unsigned getId() const { return id_; }

  /// The CPU is shared, so there is nothing to claim or to give back: attaching always succeeds.
  bool attach() const { return true; }
  void detach() const {}

 private:
  Target target_;
  unsigned id_ = 0;
};

}  // namespace poplar
