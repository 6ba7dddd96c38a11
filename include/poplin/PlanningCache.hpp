#pragma once

namespace poplin {

/// Has no effect: planning a kernel takes too little time to be worth keeping.
class PlanningCache {};

namespace matmul {
using PlanningCache = poplin::PlanningCache;
}

}  // namespace poplin
