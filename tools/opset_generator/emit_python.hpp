#pragma once

#include <string>
#include <vector>

#include "opsets.hpp"

namespace abele::generator {

/// The text of popart/_onnx_opsets.py. Each method is one call of OnnxOpset._node.
std::string pythonModule(const std::vector<Opset>& opsets);

}  // namespace abele::generator
