#pragma once

#include <functional>
#include <string>

#include "abele/onnx_model.hpp"
#include "core/used_files.hpp"

namespace abele {

/// Gives the elements to save for an initializer of the main graph, in its type and shape.
using CurrentValue = std::function<Array(const OnnxInitializer&)>;

/// Those that it was read from.
UsedFiles filesOf(const OnnxModel& model);

/// As OnnxModel::save, but `path` has been checked, and the data file is to be none of `used`. Each
/// value is asked for when it is written, so only one is held at a time.
void saveWithValues(const OnnxModel& model, const CurrentValue& valueOf, const std::string& path,
                    const UsedFiles& used, std::size_t limit = OnnxModel::protobufLimit);

}  // namespace abele
