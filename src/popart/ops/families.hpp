// The operators, a file for each family.

#pragma once

#include "popart/ir/registry.hpp"

namespace abele::ops {

Operators activations();
Operators arithmetic();
Operators collectives();
Operators constants();
Operators convolutions();
Operators dynamicSlicing();
Operators graphcoreLosses();
Operators indexing();
Operators logic();
Operators losses();
Operators lossScaling();
Operators mathFunctions();
Operators matrixProducts();
Operators normalizations();
Operators opset6();
Operators ordering();
Operators pooling();
Operators random();
Operators reductions();
Operators resampling();
Operators reshaping();
Operators scattering();
Operators sideEffects();
Operators slicing();
Operators state();

}  // namespace abele::ops
