// Sequences and optionals, as a loop that carries them sees them.

#pragma once

#include "graph/ir/value.hpp"

namespace abele::ops {

/// Whether it is a sequence or an empty optional, and so no tensor.
bool isContainer(Value value);
bool isSequence(Value value);

/// Stands for a sequence whose entries are not known. It can only be appended to.
Value unknownSequence(Graph& graph);
/// What has been appended to that to give `sequence`. Throws if it was made in any other way.
Values appendedTo(Value unknown, Value sequence);
/// The sequence, and behind it the entries along the first axis of a tensor.
Value extended(Value sequence, Value more);

}  // namespace abele::ops
