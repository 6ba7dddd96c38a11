#pragma once

#include "abele/dataset.hpp"
#include "core/used_files.hpp"

namespace abele::data {

/// Adds every file that the data comes from.
void addFilesOf(const Dataset& data, UsedFiles& used);

}  // namespace abele::data
