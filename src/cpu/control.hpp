// The kernels that run other kernels, or the host.

#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "cpu/kernel.hpp"
#include "cpu/rendezvous.hpp"
#include "runtime/timings.hpp"

namespace abele::cpu {

using Kernels = std::vector<std::unique_ptr<Kernel>>;

/// For an operation that has a makeKernel.
std::unique_ptr<Kernel> kernelFor(const program::Operation& operation, const Binding& binding);

std::unique_ptr<Kernel> inSequence(Kernels kernels);
std::unique_ptr<Kernel> calling(std::function<void()> function);
/// Runs the kernel, and keeps its times in the next entry.
std::unique_ptr<Kernel> timed(std::unique_ptr<Kernel> kernel, runtime::Timings& timings,
                              const runtime::Timings::Entry& fresh);

/// For a Repeat, a While, a Switch, a Parallel or a Trap. Its bodies are bound already.
std::unique_ptr<Kernel> makeControlKernel(const program::Step& step, const Binding& binding,
                                          Kernels bodies, Rendezvous& rendezvous);

/// The threads of one of several shares. It is the same whether they run at once or take turns,
/// since a kernel's order of summation may depend on it.
inline int shareOf(int threads, std::size_t shares) {
  return std::max(threads / static_cast<int>(shares), 1);
}

}  // namespace abele::cpu
