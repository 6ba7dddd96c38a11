// ONNX does not say which of a model's stored tensors were learnt. Their uses and values often do.

#pragma once

#include <string>
#include <string_view>

#include "graph/onnx/ties.hpp"

namespace abele::train {

/// Whether the node gives its first input's elements, perhaps in another shape or type.
bool onlyConverts(const OnnxNode& node);

/// What a floating-point tensor is, such as "a mask", if it is evidently not a learnt weight.
/// Otherwise empty.
std::string_view kindOfFixedValue(const std::string& name, const Array& value, const Uses& uses);

}  // namespace abele::train
