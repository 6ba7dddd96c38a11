#include "poplar/CSRFunctions.hpp"
#include "poplar/internals.hpp"

namespace poplar {
namespace {

using abele::program::SetFloatBehaviour;

void set(program::Sequence& prog, const SetFloatBehaviour& settings,
         const DebugContext& debugContext) {
  abele::append(prog, [settings, name = abele::nameOf(debugContext)](abele::program::Builder& b) {
    b.compute(settings, {}, {}, name);
  });
}

}  // namespace

void setFloatingPointBehaviour(Graph& /*graph*/, program::Sequence& prog,
                               const FloatingPointBehaviour& behaviour,
                               const DebugContext& debugContext) {
  using enum SetFloatBehaviour::HalfOverflow;
  set(prog,
      {.halfOverflow = behaviour.nanoo ? NotANumber : Saturate,
       .stochasticRounding = behaviour.esr,
       .trapInvalid = behaviour.inv,
       .trapDivisionByZero = behaviour.div0,
       .trapOverflow = behaviour.oflo},
      debugContext);
}

void setStochasticRounding(Graph& /*graph*/, program::Sequence& prog, bool enable,
                           const DebugContext& debugContext) {
  set(prog, {.stochasticRounding = enable}, debugContext);
}

}  // namespace poplar
