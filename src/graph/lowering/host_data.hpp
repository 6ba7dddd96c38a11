#pragma once

#include <cstdint>

#include "popart/tensorinfo.hpp"

namespace abele {

/// A host buffer must have the tensor's type. For a 64-bit integer it may also have the 32-bit one,
/// which is what programs written for the IPU supply.
void requireHostType(const popart::TensorId& id, DataType tensor, DataType buffer);

/// Copies between buffers whose types requireHostType has passed. Throws if a value does not fit.
void copyElements(const popart::TensorId& id, std::int64_t count, const void* source,
                  DataType sourceType, void* destination, DataType destinationType);

}  // namespace abele
