#include "poplibs/poplin/common.hpp"

#include <algorithm>

#include "poplar/number_option.hpp"
#include "poplibs/checks.hpp"
#include "popops/Cast.hpp"

namespace abele::poplibs {
namespace {

void requireChoice(const poplar::OptionFlags& options, const std::string& key,
                   std::initializer_list<std::string_view> choices, const std::string& caller) {
  const auto found = options.find(key);
  if (found == options.end()) return;
  require<poplar::invalid_option>(std::ranges::count(choices, found->second) != 0,
                                  "{}: option '{}' must be one of [{}], not '{}'", caller, key,
                                  fmt::join(choices, ", "), found->second);
}

}  // namespace

void checkPlannerOptions(const poplar::OptionFlags& options, const std::string& caller) {
  requireKnownOptions(
      options,
      {"availableMemoryProportion", "partialsType", "fullyConnectedPass", "pass", "planConstraints",
       "inputRHSIsPreArranged", "use128BitConvUnitLoad", "enableMultiStageReduce",
       "enableFastReduce", "enableConvDithering", "remapOutputTensor", "gatherConvOutput"},
      caller);
  numberOption(options, "availableMemoryProportion", "a number from 0 to 1", 1.0);
  requireChoice(options, "partialsType", {"half", "float"}, caller);
  requireChoice(options, "fullyConnectedPass",
                {"NONE", "INFERENCE_FWD", "TRAINING_FWD", "TRAINING_BWD", "TRAINING_WU"}, caller);
  requireChoice(
      options, "pass",
      {"NONE", "NONE_MATMUL", "INFERENCE_FWD", "TRAINING_FWD", "TRAINING_BWD", "TRAINING_WU",
       "FC_INFERENCE_FWD", "FC_TRAINING_FWD", "FC_TRAINING_BWD", "FC_TRAINING_WU"},
      caller);
  for (const char* key :
       {"inputRHSIsPreArranged", "use128BitConvUnitLoad", "enableMultiStageReduce",
        "enableFastReduce", "enableConvDithering", "remapOutputTensor", "gatherConvOutput"}) {
    booleanOption(options, key, false);
  }
}

poplar::Type productType(const poplar::Type& inputType, const poplar::Type& outputType,
                         const std::string& caller) {
  check(inputType.isFloatingPoint() && outputType.isFloatingPoint(),
        "{}: input and output must have float types, not {} and {}", caller, inputType, outputType);
  if (inputType == outputType) return inputType;
  return inputType == poplar::DOUBLE || outputType == poplar::DOUBLE ? poplar::DOUBLE
                                                                     : poplar::FLOAT;
}

poplar::Tensor withType(poplar::Graph& graph, const poplar::Tensor& tensor,
                        const poplar::Type& type, poplar::program::Sequence& prog,
                        const std::string& name) {
  return tensor.elementType() == type ? tensor : popops::cast(graph, tensor, type, prog, name);
}

}  // namespace abele::poplibs
