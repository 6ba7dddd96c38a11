// The work that one run of a step asks for, whatever kernel does it.

#pragma once

#include "program/module.hpp"

namespace abele::program {

/// The floating-point operations of a MatMul, or of a Conv by the direct method. Else 0.
double operationsOf(const Step& step);

/// The bytes of its operands, without those that a broadcast repeats or a lookup passes over.
double bytesOf(const Step& step);
double bytesOf(const Region& region);

/// A rough measure of time, in operations, for ranking programs that compute the same thing. It is
/// the same on every machine. The bodies of a While or a Switch count once.
double workOf(const Sequence& steps);

}  // namespace abele::program
