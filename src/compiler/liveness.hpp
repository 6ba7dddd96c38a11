#pragma once

#include <unordered_set>
#include <vector>

#include "program/module.hpp"

namespace abele::compiler {

using VariableSet = std::unordered_set<program::VariableId>;

/// The variables that a control step may read again after one of its bodies ends.
VariableSet loopCarried(const program::Step& step, const program::Module& module);

/// By variable: whether its value at the end of a run can never matter. That is so if the host
/// cannot see it, and every program overwrites it before reading it.
std::vector<bool> findTemporaries(const program::Module& module);

}  // namespace abele::compiler
