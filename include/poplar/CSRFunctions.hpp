#pragma once

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

// These are steps of a program. A setting holds for all that runs after it, in that Engine's other
// programs too, until Engine::load. At first nothing traps, halves round to nearest even, and they
// overflow to infinity. docs/compatibility.md says which steps obey.

namespace poplar {

struct FloatingPointBehaviour {
  FloatingPointBehaviour() = default;
  FloatingPointBehaviour(bool inv, bool div0, bool oflo, bool esr, bool nanoo)
      : inv(inv), div0(div0), oflo(oflo), esr(esr), nanoo(nanoo) {}

  /// Engine::run throws on an invalid operation, on a division by zero, and on overflow.
  bool inv = true;
  bool div0 = true;
  bool oflo = true;
  /// Halves are rounded stochastically.
  bool esr = true;
  /// A half that overflows is NaN, which counts as invalid. Otherwise it saturates at 65504.
  bool nanoo = true;
};

void setFloatingPointBehaviour(Graph& graph, program::Sequence& prog,
                               const FloatingPointBehaviour& behaviour,
                               const DebugContext& debugContext = {});
/// Leaves the other settings as they are.
void setStochasticRounding(Graph& graph, program::Sequence& prog, bool enable,
                           const DebugContext& debugContext = {});

}  // namespace poplar
