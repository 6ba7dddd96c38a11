#pragma once

#include "graph/ir/value.hpp"

namespace abele::ops {

/// Where a list of BOOLs is true, as an INT64 list with a live axis.
Value placesWhere(Value flags);

}  // namespace abele::ops
