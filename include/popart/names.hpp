#pragma once

#include <cstdint>
#include <string>

#include "abele/array.hpp"

namespace popart {

using TensorId = std::string;
using Shape = abele::Shape;
using OpId = int;
using InIndex = int;
using OutIndex = int;
using VGraphId = std::int64_t;
using PipelineStage = std::int64_t;

class Graph;
class Ir;
class Op;
class Tensor;

}  // namespace popart
