#pragma once

#include <memory>

#include "cpu/kernel.hpp"
#include "program/module.hpp"

namespace abele::cpu {

/// The kernel of a step with live rows. It reads their count, the binding's last input, on each
/// run.
std::unique_ptr<Kernel> bindLiveRows(const program::Step& step, Binding binding);

}  // namespace abele::cpu
