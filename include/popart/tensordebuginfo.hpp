// Programs include this header for TensorType, and for the context that names a tensor.

#pragma once

#include "popart/debugcontext.hpp"
#include "popart/tensor.hpp"
