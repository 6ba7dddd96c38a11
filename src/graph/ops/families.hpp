// The operators, a file for each family.

#pragma once

#include "graph/ir/registry.hpp"

/// Each family is a function that lists its operators.
#define ABELE_FOR_EACH_FAMILY(apply) \
  apply(activations);                \
  apply(arithmetic);                 \
  apply(attentions);                 \
  apply(bits);                       \
  apply(collectives);                \
  apply(constants);                  \
  apply(containers);                 \
  apply(controlFlow);                \
  apply(convolutions);               \
  apply(cumulative);                 \
  apply(dynamicSlicing);             \
  apply(einsteinSums);               \
  apply(features);                   \
  apply(graphcoreLosses);            \
  apply(gridSampling);               \
  apply(indexing);                   \
  apply(linearModels);               \
  apply(logic);                      \
  apply(losses);                     \
  apply(lossScaling);                \
  apply(mathFunctions);              \
  apply(matrixProducts);             \
  apply(microsoft);                  \
  apply(normalizations);             \
  apply(opset6);                     \
  apply(ordering);                   \
  apply(packing);                    \
  apply(padding);                    \
  apply(pooling);                    \
  apply(quantization);               \
  apply(quantizedLayers);            \
  apply(random);                     \
  apply(recurrent);                  \
  apply(reductions);                 \
  apply(resampling);                 \
  apply(reshaping);                  \
  apply(scattering);                 \
  apply(selecting);                  \
  apply(sideEffects);                \
  apply(signalProcessing);           \
  apply(slicing);                    \
  apply(state);                      \
  apply(suppression);                \
  apply(trees);                      \
  apply(updateRules)

namespace abele::ops {

#define ABELE_DECLARE_FAMILY(family) Operators family()
ABELE_FOR_EACH_FAMILY(ABELE_DECLARE_FAMILY);

inline constexpr std::string_view microsoftDomain = "com.microsoft";
inline constexpr std::string_view mlDomain = "ai.onnx.ml";

/// An operator that is a formula in others, with one output or with several.
Operator formula(std::string_view name, Operator::Count inputs, Value (*expansion)(const Node&));
Operator formula(std::string_view name, Operator::Count inputs, Values (*expansion)(const Node&));

/// For a formula that takes the entries along the first axis of these inputs one by one. That axis
/// may be live, and it then works on all the room.
Operator batchedOver(const std::vector<std::size_t>& inputs, Operator definition);

/// The list, in which each operator `takesLiveRows`.
Operators takingLiveRows(Operators operators);

}  // namespace abele::ops
