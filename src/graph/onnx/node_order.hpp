#pragma once

#include <vector>

#include "abele/onnx_model.hpp"

namespace abele {

/// Puts each node after those that make its inputs. ONNX asks for that, but ONNX Runtime does not,
/// and its tools leave nodes out of order. Nodes keep their order otherwise. Refuses a cycle,
/// and a name that is made twice.
std::vector<OnnxNode> inOrderOfUse(std::vector<OnnxNode> nodes);

}  // namespace abele
