#pragma once

#include <string>

#include "program/module.hpp"

namespace abele::program {

/// The operation's name, such as "MatMul".
std::string_view kindOf(const Step& step);

/// A listing for people, a step a line.
std::string toString(const Module& module);

}  // namespace abele::program
