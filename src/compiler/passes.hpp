// The passes over a module. compile.cpp gives their order.

#pragma once

#include "compiler/compile.hpp"
#include "program/module.hpp"

namespace abele::compiler {

/// Replaces the SetFloatBehaviour steps by Maps, and makes the other Maps obey them. It is no
/// optimisation, and comes before those, so that they change no bit of a stochastic rounding.
void applyFloatBehaviour(program::Module& module);

/// Drops the steps, and the outputs of Maps, whose results nothing can read.
void dropDeadSteps(program::Module& module);

/// Removes dense copies into or out of temporaries, by using the other side in their place.
void elideCopies(program::Module& module);

/// Merges a Map into a later one that reads its output point for point. The merged Map still has
/// all the outputs of both, and dropDeadSteps removes those that only passed between them.
void fuseMaps(program::Module& module);

/// Makes a Map compute a value again, where that is cheaper than loading it or storing it.
void recomputeCheapValues(program::Module& module);

/// Moves the steps that wait for a Collective behind all those that do not, so that its messages
/// travel while they run. An optimizer's updates then follow the whole backward pass.
void delayCollectiveResults(program::Module& module);

/// Gathers neighbouring steps into Parts steps. No pass after it may change those.
void groupInParts(program::Module& module, const Options& options);

/// With `share`, temporaries whose lives do not overlap use the same bytes of the arena.
MemoryLayout planMemory(const program::Module& module, bool share);

}  // namespace abele::compiler
