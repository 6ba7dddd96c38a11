#include "cpu/control.hpp"

#include <fmt/args.h>
#include <algorithm>
#include <atomic>
#include <utility>

#include "core/element_types.hpp"
#include "core/error.hpp"
#include "cpu/threads.hpp"

namespace abele::cpu {
namespace {

/// A kernel whose run is `action(bodies, workspace)`.
template <class Action>
class Compound final : public Kernel {
 public:
  Compound(Kernels bodies, WorkspaceSize size, Action action)
      : bodies_(std::move(bodies)), size_(size), action_(std::move(action)) {}

  WorkspaceSize workspaceSize() const override { return size_; }
  void run(const Workspace& workspace) override { action_(bodies_, workspace); }

 private:
  Kernels bodies_;
  WorkspaceSize size_;
  Action action_;
};

WorkspaceSize largestWorkspace(const Kernels& kernels) {
  WorkspaceSize size;
  for (const auto& kernel : kernels) size.cover(kernel->workspaceSize());
  return size;
}

/// `lanes` of the bodies may run at a time.
template <class Action>
std::unique_ptr<Kernel> compound(Kernels bodies, Action action, int lanes = 1) {
  const WorkspaceSize size = largestWorkspace(bodies).times(lanes);
  return std::make_unique<Compound<Action>>(std::move(bodies), size, std::move(action));
}

/// The one element that steers a While, a Switch or a Trap.
template <class To>
To valueOf(const Operand& control) {
  return withElementType(control.type, [&]<class T>() { return convert<To>(*control.as<T>()); });
}

std::unique_ptr<Kernel> repeat(std::int64_t count, Kernels body, const Rendezvous& rendezvous) {
  return compound(std::move(body),
                  [count, &rendezvous](Kernels& bodies, const Workspace& workspace) {
                    for (std::int64_t turn = 0; turn < count; ++turn) {
                      rendezvous.checkpoint();
                      bodies[0]->run(workspace);
                    }
                  });
}

std::unique_ptr<Kernel> whileTrue(const Operand& predicate, Kernels parts,
                                  const Rendezvous& rendezvous) {
  return compound(std::move(parts), [=, &rendezvous](Kernels& bodies, const Workspace& workspace) {
    for (bodies[0]->run(workspace); valueOf<bool>(predicate); bodies[0]->run(workspace)) {
      rendezvous.checkpoint();
      bodies[1]->run(workspace);
    }
  });
}

std::unique_ptr<Kernel> switchOn(const Operand& control, const std::vector<std::int64_t>& cases,
                                 Kernels branches) {
  return compound(std::move(branches), [=](Kernels& bodies, const Workspace& workspace) {
    const auto match = std::ranges::find(cases, valueOf<std::int64_t>(control));
    bodies[match - cases.begin()]->run(workspace);
  });
}

/// Lane i starts with body i, and then takes whichever body is next.
std::unique_ptr<Kernel> parallel(Kernels shares, int threads, Rendezvous& rendezvous) {
  const int lanes = std::min(threads, static_cast<int>(shares.size()));
  const WorkspaceSize each = largestWorkspace(shares);
  const auto action = [=, &rendezvous](Kernels& bodies, const Workspace& workspace) {
    std::atomic<int> next = lanes;
    parallelFor(lanes, lanes, [&](std::int64_t, std::int64_t, int lane) {
      try {
        for (int i = lane; i < std::ssize(bodies); i = next++) {
          bodies[i]->run(workspace.lane(lane, each));
        }
      } catch (...) {
        rendezvous.recordFailure();
        throw;
      }
    });
  };
  return compound(std::move(shares), action, lanes);
}

}  // namespace

std::unique_ptr<Kernel> kernelFor(const program::Operation& operation, const Binding& binding) {
  const auto make = [&](const auto& kind) -> std::unique_ptr<Kernel> {
    if constexpr (requires { makeKernel(kind, binding); }) return makeKernel(kind, binding);
    bug("a step that has a kernel");
  };
  return std::visit(make, operation);
}

std::unique_ptr<Kernel> inSequence(Kernels kernels) {
  return compound(std::move(kernels), [](Kernels& steps, const Workspace& workspace) {
    for (const auto& step : steps) step->run(workspace);
  });
}

std::unique_ptr<Kernel> calling(std::function<void()> function) {
  return compound({}, [function = std::move(function)](Kernels&, const Workspace&) { function(); });
}

std::unique_ptr<Kernel> timed(std::unique_ptr<Kernel> kernel, runtime::Timings& timings,
                              const runtime::Timings::Entry& fresh) {
  Kernels one;
  one.push_back(std::move(kernel));
  return compound(std::move(one), [&timings, &entry = timings.next(fresh)](
                                      Kernels& bodies, const Workspace& workspace) {
    timings.measure(entry, [&] { bodies[0]->run(workspace); });
  });
}

std::unique_ptr<Kernel> makeControlKernel(const program::Step& step, const Binding& binding,
                                          Kernels bodies, Rendezvous& rendezvous) {
  if (const auto* loop = step.as<program::Repeat>()) {
    return repeat(loop->count, std::move(bodies), rendezvous);
  }
  if (step.as<program::While>() != nullptr) {
    return whileTrue(binding.inputs[0], std::move(bodies), rendezvous);
  }
  if (const auto* choice = step.as<program::Switch>()) {
    return switchOn(binding.inputs[0], choice->cases, std::move(bodies));
  }
  if (const auto* trap = step.as<program::Trap>()) {
    return calling([trap, &step, inputs = binding.inputs] {
      const auto fault = valueOf<std::size_t>(inputs[0]);
      if (fault == 0) return;
      fmt::dynamic_format_arg_store<fmt::format_context> numbers;
      for (std::size_t i = 1; i < inputs.size(); ++i)
        numbers.push_back(*inputs[i].as<std::int64_t>());
      fail("{}: {}", step.name, fmt::vformat(trap->faults[fault - 1], numbers));
    });
  }
  expect(step.as<program::Parallel>() != nullptr, "a kernel for every other step");
  return parallel(std::move(bodies), binding.threads, rendezvous);
}

}  // namespace abele::cpu
