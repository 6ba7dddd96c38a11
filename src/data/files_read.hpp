#pragma once

#include "abele/dataset.hpp"
#include "core/used_files.hpp"

namespace abele::data {

/// Adds every file that the data comes from.
void addFilesOf(const Dataset& data, UsedFiles& used);

/// A checksum of those files' sizes and times of writing.
std::string stampOf(const Dataset& data);

}  // namespace abele::data
