#include "popart/ops/families.hpp"

namespace abele {

const Operators& builtInOperators() {
  static const Operators all = [] {
    Operators operators;
    for (const auto family :
         {ops::activations,    ops::arithmetic,     ops::collectives,     ops::constants,
          ops::convolutions,   ops::dynamicSlicing, ops::graphcoreLosses, ops::indexing,
          ops::logic,          ops::losses,         ops::lossScaling,     ops::mathFunctions,
          ops::matrixProducts, ops::normalizations, ops::opset6,          ops::ordering,
          ops::pooling,        ops::random,         ops::reductions,      ops::resampling,
          ops::reshaping,      ops::scattering,     ops::sideEffects,     ops::slicing,
          ops::state}) {
      for (Operator& definition : family()) operators.push_back(std::move(definition));
    }
    return operators;
  }();
  return all;
}

}  // namespace abele
