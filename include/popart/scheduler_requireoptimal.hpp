#pragma once

namespace popart {

/// There is one scheduler, and both values give its schedule.
enum class RequireOptimalSchedule { Yes = true, No = false };

}  // namespace popart
