// ONNX does not say which of a model's stored tensors were learnt. Their uses and values often do.

#pragma once

#include <string_view>

#include "graph/ir/value.hpp"

namespace abele::train {

/// What a stored tensor of floats is, such as "a mask", if it is evidently not a learnt weight.
/// Otherwise empty.
std::string_view kindOfFixedValue(Value stored);

}  // namespace abele::train
