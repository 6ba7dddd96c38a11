#pragma once

#include "abele/onnx_model.hpp"

namespace abele::models {

/// A LinearClassifier or a LinearRegressor holds its weights in attributes. This moves them into
/// initializers, of a MatMul and an Add before the node. The node keeps its labels and its
/// transform, and gets coefficients that pass the scores on.
OnnxModel withLinearWeightsStored(OnnxModel model);

}  // namespace abele::models
