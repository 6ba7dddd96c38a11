#pragma once

#include <functional>
#include <string_view>

#include "abele/onnx_model.hpp"

namespace abele::models {

bool isTrainingBatchNorm(std::string_view type, const Attributes& attributes,
                         std::size_t outputCount);

using NodeFilter = std::function<bool(const OnnxNode&)>;

/// The model for other programs to run. Batch norm uses its running statistics, and Dropout drops
/// nothing: everywhere, or where `only` holds. Its metadata records the nodes that were training.
OnnxModel inInferenceMode(OnnxModel model, const NodeFilter& only = nullptr);

/// Undoes that, and drops the record. If any recorded node has been edited since, none is changed.
OnnxModel asItWasTrained(OnnxModel model);

}  // namespace abele::models
