#pragma once

#include <iosfwd>

namespace poplibs_test {

enum class Pass { FWD, BWD, WU, ALL };

/// In lower case. Reading any other word throws poputil::poplibs_error.
std::ostream& operator<<(std::ostream& stream, Pass pass);
std::istream& operator>>(std::istream& stream, Pass& pass);

}  // namespace poplibs_test
