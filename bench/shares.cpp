// What threads cost: a small parallel region beside OpenMP's, on a quiet and on a busy machine, and
// two equal bodies of a Parallel, or two replicas, on two threads beside one.

#include <fmt/core.h>

#include <chrono>
#include <functional>
#include <thread>
#include <vector>

#include "cpu/backend.hpp"
#include "cpu/threads.hpp"
#include "program/builder.hpp"

namespace {

using namespace abele;
using program::Builder;
using program::View;

/// The mean over half a second.
double microsecondsOf(const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  work();
  const Clock::time_point start = Clock::now();
  int runs = 0;
  for (; Clock::now() - start < std::chrono::milliseconds(500); ++runs) work();
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count() / runs;
}

/// A few microseconds of work.
void dawdle() {
  for (volatile int i = 0; i < 5000;) i = i + 1;
}

void compareRegions(const char* machine) {
  const int threads = cpu::availableThreads();
  const double alone = microsecondsOf(dawdle);
  const double ours =
      microsecondsOf([=] { cpu::parallelFor(threads, threads, [](auto...) { dawdle(); }); });
  const double theirs = microsecondsOf([=] {
#pragma omp parallel num_threads(threads)
    dawdle();
  });
  fmt::print(
      "{} machine, {:.1f} us on each of {} threads: {:.1f} us, OpenMP {:.1f} us, ratio {:.2f}\n",
      machine, alone, threads, ours, theirs, ours / theirs);
}

View addMatrix(std::vector<program::Variable>& variables) {
  constexpr std::int64_t side = 128;
  variables.push_back({.size = side * side, .hostVisible = true});
  const auto id = static_cast<program::VariableId>(variables.size() - 1);
  return program::wholeVariable(id, DataType::FLOAT, {side, side}, {0, 1});
}

void compareShares(const char* name, int replicas) {
  program::Module module{.replicas = replicas};
  const auto multiply = [&](Builder& builder) {
    const View x = addMatrix(module.variables);
    const View y = addMatrix(module.variables);
    builder.compute(program::MatMul{}, {x, x}, {y}, "product");
    if (replicas == 1) return;
    builder.collective({program::Collective::Kind::AllReduce, {2, {0, 1}}, program::Reducer::Add},
                       y, y, "sum");
  };
  const auto cycle = [&](Builder& builder) {
    replicas == 1 ? builder.parallel({multiply, multiply}, "stages") : multiply(builder);
  };
  module.programs.push_back(
      Builder::build(module.variables, [&](Builder& builder) { builder.repeat(100, cycle, ""); }));
  const auto onThreads = [&](int threads) {
    const auto executor = cpu::backend().load(
        compiler::compile(module), std::make_shared<runtime::Arena>(), {.threads = threads});
    const std::vector<runtime::Host> hosts(replicas);
    return microsecondsOf([&] { executor->run(0, hosts); }) / 100;
  };
  const double one = onThreads(1);
  const double two = onThreads(2);
  fmt::print("{}: {:.1f} us a cycle on one thread, {:.1f} us on two, speed-up {:.2f}\n", name, one,
             two, one / two);
}

}  // namespace

int main() {
  compareShares("Parallel", 1);
  compareShares("Replicas", 2);
  compareRegions("Quiet");
  std::vector<std::jthread> rivals(cpu::availableThreads());
  for (std::jthread& rival : rivals) {
    rival = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) dawdle();
    });
  }
  compareRegions("Busy");
}
