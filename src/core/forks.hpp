#pragma once

#include <mutex>

namespace abele {

/// No thread forks while the result lives, and no other thread gets one. It is for short calls that
/// take a lock of some library, which a child would otherwise inherit with no thread to release it.
[[nodiscard]] std::unique_lock<std::mutex> holdOffForks();

}  // namespace abele
