// The equations of the recurrent cells, over popops' expressions or over the op graph's values.
// What comes as a function is called where it is needed, since for a value that call adds ops.

#pragma once

namespace abele::poplibs {

template <class T>
struct LstmCell {
  T memory;
  T output;
};

/// The gates and the candidate are activated already. The output gate may look at the new memory.
template <class T>
LstmCell<T> lstmCell(const T& lastMemory, const T& forgetGate, const T& inputGate,
                     const auto& candidate, const auto& outputGate, const auto& activate) {
  const T memory = forgetGate * lastMemory + inputGate * candidate();
  return {memory, outputGate(memory) * activate(memory)};
}

template <class T>
T gruCell(const T& lastOutput, const T& updateGate, const auto& candidate) {
  return (1 - updateGate) * candidate() + updateGate * lastOutput;
}

}  // namespace abele::poplibs
