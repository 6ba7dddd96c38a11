#pragma once

namespace popops {

/// With NONE, the best element comes first.
enum class SortOrder { NONE, ASCENDING, DESCENDING };

}  // namespace popops
