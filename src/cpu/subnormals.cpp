#include "cpu/subnormals.hpp"

#include <cstdint>

namespace abele::cpu {
namespace {

#ifdef __x86_64__
// MXCSR's "flush to zero" and "denormals are zero".
constexpr std::uint64_t flushBits = 0x8040;
std::uint64_t readControl() { return __builtin_ia32_stmxcsr(); }
void writeControl(std::uint64_t word) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(word)); }
#else
// FPCR's FZ.
constexpr std::uint64_t flushBits = 1 << 24;
std::uint64_t readControl() {
  std::uint64_t word = 0;
  asm volatile("mrs %0, fpcr" : "=r"(word));
  return word;
}
void writeControl(std::uint64_t word) { asm volatile("msr fpcr, %0" : : "r"(word)); }
#endif

void setFlush(bool flush) {
  const std::uint64_t old = readControl();
  const std::uint64_t wanted = flush ? old | flushBits : old & ~flushBits;
  if (wanted != old) writeControl(wanted);
}

}  // namespace

SubnormalMode::SubnormalMode(bool flush) : flushedBefore_(flushes()) { setFlush(flush); }

SubnormalMode::~SubnormalMode() { setFlush(flushedBefore_); }

bool SubnormalMode::flushes() { return (readControl() & flushBits) != 0; }

}  // namespace abele::cpu
