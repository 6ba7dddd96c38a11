// The .gp format, which docs/codelets.md describes.

#pragma once

#include <string>

#include "poplar/codelets/workshop.hpp"

namespace abele::codelets {

/// The sources, their flags, and every header that they include but the system's and Abele's.
std::string pack(const Workshop& workshop, const Sources& sources);

/// Writes the package's files into the workshop. Throws if it is damaged, foreign or too new.
Sources unpack(const Workshop& workshop, const std::string& path);

}  // namespace abele::codelets
