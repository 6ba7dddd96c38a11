#pragma once

#include "popart/tensorinfo.hpp"

namespace popart {

/// Dense, row-major elements that the caller owns.
struct ConstVoidData {
  ConstVoidData() = default;
  ConstVoidData(const void* elements, TensorInfo described)
      : data(elements), info(std::move(described)) {}

  const void* data = nullptr;
  TensorInfo info;
};

struct MutableVoidData {
  void* data = nullptr;
  TensorInfo info;
};

}  // namespace popart
