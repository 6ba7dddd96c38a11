#include "graph/ops/families.hpp"

#include <array>

namespace abele {
namespace {

// clang-format off
constexpr std::array families{
    ops::activations,
    ops::arithmetic,
    ops::attentions,
    ops::bits,
    ops::collectives,
    ops::constants,
    ops::containers,
    ops::controlFlow,
    ops::convolutions,
    ops::cumulative,
    ops::dynamicSlicing,
    ops::einsteinSums,
    ops::features,
    ops::graphcoreLosses,
    ops::gridSampling,
    ops::indexing,
    ops::logic,
    ops::lossScaling,
    ops::losses,
    ops::mathFunctions,
    ops::matrixProducts,
    ops::microsoft,
    ops::normalizations,
    ops::opset6,
    ops::ordering,
    ops::packing,
    ops::padding,
    ops::pooling,
    ops::quantization,
    ops::random,
    ops::recurrent,
    ops::reductions,
    ops::resampling,
    ops::reshaping,
    ops::scattering,
    ops::sideEffects,
    ops::signalProcessing,
    ops::slicing,
    ops::state,
    ops::updateRules,
};
// clang-format on

}  // namespace

const Operators& builtInOperators() {
  static const Operators all = [] {
    Operators operators;
    for (const auto family : families) {
      for (Operator& definition : family()) operators.push_back(std::move(definition));
    }
    return operators;
  }();
  return all;
}

}  // namespace abele
