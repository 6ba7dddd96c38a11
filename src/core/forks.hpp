#pragma once

#include <mutex>

namespace abele {

/// No thread forks while the result lives, and no other thread gets one. It is for short work that
/// a child must not inherit half done, such as a call that takes a lock of some library.
[[nodiscard]] std::unique_lock<std::mutex> holdOffForks();

}  // namespace abele
