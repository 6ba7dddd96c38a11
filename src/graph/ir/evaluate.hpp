#pragma once

#include <vector>

#include "graph/ir/value.hpp"

namespace abele {

/// The values of constant tensors, computed by the same kernels that run a model. They are
/// remembered, in Tensor::data.
std::vector<Array> evaluate(const Values& values);

}  // namespace abele
