// The IR as text, for people and for tools.

#pragma once

#include <string>

#include "popart/names.hpp"

namespace popart {

/// An object with a list of scheduled ops for each graph. The main graph's is "maingraph".
std::string toJson(const Ir& ir);

/// For Graphviz, with a cluster for each graph. Whatever a name holds is drawn as text.
std::string toDot(const Ir& ir);

}  // namespace popart
