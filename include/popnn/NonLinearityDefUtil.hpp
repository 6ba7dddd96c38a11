#pragma once

#include <iosfwd>

#include "popnn/NonLinearityDef.hpp"

namespace popnn {

/// The enumerator in lower case, such as "gelu_erf".
const char* asString(NonLinearityType type);
std::ostream& operator<<(std::ostream& stream, NonLinearityType type);
/// Throws poputil::poplibs_error for any other word.
std::istream& operator>>(std::istream& stream, NonLinearityType& type);

}  // namespace popnn
