#pragma once

#include <string>
#include <vector>

namespace abele::cli {

/// Finds out before the work is done whether its result, which `flag` names, can be kept.
void checkOutput(const std::string& flag, const std::string& path,
                 const std::vector<std::string>& mustSurvive);

/// Until now an interrupt ends the program, which has written nothing. From here it would leave a
/// temporary file behind, and the program is about to end anyway.
void ignoreInterrupts();

}  // namespace abele::cli
