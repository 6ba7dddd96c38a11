// The operators, a file for each family.

#pragma once

#include "graph/ir/registry.hpp"

namespace abele::ops {

inline constexpr std::string_view microsoftDomain = "com.microsoft";

Operators activations();
Operators arithmetic();
Operators attentions();
Operators bits();
Operators collectives();
Operators constants();
Operators containers();
Operators controlFlow();
Operators convolutions();
Operators cumulative();
Operators dynamicSlicing();
Operators einsteinSums();
Operators features();
Operators graphcoreLosses();
Operators gridSampling();
Operators indexing();
Operators logic();
Operators losses();
Operators lossScaling();
Operators mathFunctions();
Operators matrixProducts();
Operators microsoft();
Operators normalizations();
Operators opset6();
Operators ordering();
Operators packing();
Operators padding();
Operators pooling();
Operators quantization();
Operators random();
Operators recurrent();
Operators reductions();
Operators resampling();
Operators reshaping();
Operators scattering();
Operators sideEffects();
Operators signalProcessing();
Operators slicing();
Operators state();
Operators updateRules();

}  // namespace abele::ops
