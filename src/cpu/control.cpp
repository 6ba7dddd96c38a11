#include "cpu/control.hpp"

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
  Compound(Kernels bodies, std::size_t workspaceBytes, Action action)
      : bodies_(std::move(bodies)), workspaceBytes_(workspaceBytes), action_(std::move(action)) {}

  std::size_t workspaceBytes() const override { return workspaceBytes_; }
  void run(std::byte* workspace) override { action_(bodies_, workspace); }

 private:
  Kernels bodies_;
  std::size_t workspaceBytes_;
  Action action_;
};

std::size_t largestWorkspace(const Kernels& kernels) {
  std::size_t bytes = 0;
  for (const auto& kernel : kernels) bytes = std::max(bytes, kernel->workspaceBytes());
  return roundUp(bytes, 64);
}

/// `lanes` of the bodies may run at a time.
template <class Action>
std::unique_ptr<Kernel> compound(Kernels bodies, Action action, int lanes = 1) {
  const std::size_t bytes = lanes * largestWorkspace(bodies);
  return std::make_unique<Compound<Action>>(std::move(bodies), bytes, std::move(action));
}

/// The one element that steers a While, a Switch or a Trap.
template <class To>
To valueOf(const Operand& control) {
  return withElementType(control.type, [&]<class T>() { return convert<To>(*control.as<T>()); });
}

std::unique_ptr<Kernel> repeat(std::int64_t count, Kernels body, const Rendezvous& rendezvous) {
  return compound(std::move(body), [count, &rendezvous](Kernels& bodies, std::byte* workspace) {
    for (std::int64_t turn = 0; turn < count; ++turn) {
      rendezvous.checkpoint();
      bodies[0]->run(workspace);
    }
  });
}

std::unique_ptr<Kernel> whileTrue(const Operand& predicate, Kernels parts,
                                  const Rendezvous& rendezvous) {
  return compound(std::move(parts), [=, &rendezvous](Kernels& bodies, std::byte* workspace) {
    for (bodies[0]->run(workspace); valueOf<bool>(predicate); bodies[0]->run(workspace)) {
      rendezvous.checkpoint();
      bodies[1]->run(workspace);
    }
  });
}

std::unique_ptr<Kernel> switchOn(const Operand& control, const std::vector<std::int64_t>& cases,
                                 Kernels branches) {
  return compound(std::move(branches), [=](Kernels& bodies, std::byte* workspace) {
    const auto match = std::ranges::find(cases, valueOf<std::int64_t>(control));
    bodies[match - cases.begin()]->run(workspace);
  });
}

/// Lane i starts with body i, and then takes whichever body is next.
std::unique_ptr<Kernel> parallel(Kernels shares, int threads, Rendezvous& rendezvous) {
  const int lanes = std::min(threads, static_cast<int>(shares.size()));
  const std::size_t laneBytes = largestWorkspace(shares);
  const auto action = [=, &rendezvous](Kernels& bodies, std::byte* workspace) {
    std::atomic<int> next = lanes;
    parallelFor(lanes, lanes, [&](std::int64_t, std::int64_t, int lane) {
      try {
        for (int i = lane; i < std::ssize(bodies); i = next++) {
          bodies[i]->run(workspace + lane * laneBytes);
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

std::unique_ptr<Kernel> inSequence(Kernels kernels) {
  return compound(std::move(kernels), [](Kernels& steps, std::byte* workspace) {
    for (const auto& step : steps) step->run(workspace);
  });
}

std::unique_ptr<Kernel> atOnce(Kernels kernels, int threads) {
  const int lanes = std::min(threads, static_cast<int>(kernels.size()));
  const std::size_t laneBytes = largestWorkspace(kernels);
  const auto action = [=](Kernels& all, std::byte* workspace) {
    parallelFor(std::ssize(all), lanes, [&](std::int64_t begin, std::int64_t end, int lane) {
      for (std::int64_t i = begin; i < end; ++i) all[i]->run(workspace + lane * laneBytes);
    });
  };
  return compound(std::move(kernels), action, lanes);
}

std::unique_ptr<Kernel> calling(std::function<void()> function) {
  return compound({}, [function = std::move(function)](Kernels&, std::byte*) { function(); });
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
    return calling([trap, &step, control = binding.inputs[0]] {
      const auto fault = valueOf<std::size_t>(control);
      if (fault != 0) fail("{}: {}", step.name, trap->faults[fault - 1]);
    });
  }
  expect(step.as<program::Parallel>() != nullptr, "a kernel for every other step");
  return parallel(std::move(bodies), binding.threads, rendezvous);
}

}  // namespace abele::cpu
