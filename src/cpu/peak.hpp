#pragma once

namespace abele::cpu {

/// Does this many floating-point operations as fast as the threads can: multiply-adds on registers.
void runAtPeak(double operations, int threads);

}  // namespace abele::cpu
