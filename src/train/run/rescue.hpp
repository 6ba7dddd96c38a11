#pragma once

#include <functional>
#include <string>

namespace abele::train {

/// For work that could not be written to `path`. Calls `write` with a new file of a like name, in
/// the current folder, the folder for temporary files and the home folder, until it succeeds.
/// Returns where that was, or nothing.
std::string writeElsewhere(const std::string& path,
                           const std::function<void(const std::string&)>& write);

}  // namespace abele::train
