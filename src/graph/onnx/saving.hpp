#pragma once

#include <functional>
#include <string>

#include "abele/onnx_model.hpp"

namespace abele {

/// Gives the elements to save for an initializer of the main graph, in its type and shape.
using CurrentValue = std::function<Array(const OnnxInitializer&)>;

/// As OnnxModel::save. Each value is asked for when it is written, so only one is held at a time.
void saveWithValues(const OnnxModel& model, const CurrentValue& valueOf, const std::string& path,
                    std::size_t limit = OnnxModel::protobufLimit);

}  // namespace abele
