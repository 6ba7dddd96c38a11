#pragma once

#include "abele/onnx_model.hpp"

namespace abele {

/// Moves the floating-point arrays among the initializers of bodies to the main graph, where they
/// can be weights. One whose name is not unique in the model becomes "<name>.1" and so on.
void liftInitializers(OnnxModel& model);

}  // namespace abele
