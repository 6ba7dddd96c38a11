#pragma once

#include <string>
#include <vector>

#include "opsets.hpp"

namespace abele::generator {

/// The text of popart/builder.gen.hpp.
std::string cppHeader(const std::vector<Opset>& opsets);
/// The definitions of its methods: each is one expression on a NodeDraft.
std::string cppSource(const std::vector<Opset>& opsets);

}  // namespace abele::generator
