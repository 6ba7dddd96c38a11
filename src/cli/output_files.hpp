#pragma once

#include <string>

#include "core/used_files.hpp"

namespace abele::cli {

/// Finds out before the work is done whether its result, which `flag` names, can be kept.
void checkOutput(UsedFiles& used, const std::string& flag, const std::string& path,
                 UsedFiles::Content content = UsedFiles::Content::Other);

/// Until now an interrupt ends the program, which has written nothing. From here it would leave a
/// temporary file behind, and the program is about to end anyway.
void ignoreInterrupts();

}  // namespace abele::cli
