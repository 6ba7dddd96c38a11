// The checkpoints beside a model: the one that runs write, and those that they have set aside.

#pragma once

#include <string>
#include <vector>

namespace abele::train {

/// Those that exist. The one at `path` comes first.
std::vector<std::string> sparesAt(const std::string& path);

/// Clears the way for another run, which is free to overwrite `path` afterwards. Returns where the
/// file went, or nothing if it was not worth keeping.
std::string setAside(const std::string& path);

}  // namespace abele::train
