#include "cpu/executor.hpp"

#include <algorithm>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "cpu/collective.hpp"
#include "cpu/control.hpp"
#include "cpu/copy.hpp"
#include "cpu/memory.hpp"
#include "cpu/packings.hpp"
#include "cpu/parts.hpp"
#include "cpu/subnormals.hpp"
#include "cpu/threads.hpp"
#include "cpu/timings.hpp"
#include "cpu/traffic.hpp"

namespace abele::cpu {
namespace {

using program::Region;
using program::Sequence;
using program::Step;
using program::Variable;

bool holdsCollective(const Step& step) {
  return step.as<program::Collective>() != nullptr ||
         std::ranges::any_of(step.bodies, [](const Sequence& body) {
           return std::ranges::any_of(body, holdsCollective);
         });
}

/// The most steps that can run at one time.
int tracksOf(const Sequence& steps) {
  int most = 1;
  for (const Step& step : steps) {
    int before = 0;
    for (const Sequence& body : step.bodies) {
      const int tracks = before + tracksOf(body);
      most = std::max(most, tracks);
      if (step.as<program::Parallel>() != nullptr) before = tracks;
    }
  }
  return most;
}

}  // namespace

struct Executor::State {
  /// Where a step runs.
  struct Site {
    int replica;
    int threads;
    Rendezvous::Place* place;
    int track;
  };

  State(compiler::CompiledModule module, int threadLimit, ExecutorOptions chosen)
      : compiled(std::move(module)),
        threads(threadLimit),
        options(chosen),
        rendezvous(compiled.module.replicas, threads),
        programs(compiled.module.programs.size()) {
    if (options.timed) timings.emplace();
    const int replicas = compiled.module.replicas;
    requireMemory(replicas * (static_cast<double>(compiled.memory.persistentBytes) +
                              static_cast<double>(compiled.memory.arenaBytes)),
                  "a run of the compiled program");
    const int first = compiled.ranks > 1 ? ranks::Job::current().rank() * replicas : 0;
    for (int replica = 0; replica < replicas; ++replica) {
      memories.emplace_back(compiled, first + replica);
      packings.emplace_back(compiled.module, options.packsConstants);
    }
    if (compiled.ranks > 1) {
      traffic.emplace(compiled.module, ranks::Job::current(), [&](const Step& step) {
        return bindingsOf(step, shareOf(threads, replicas));
      });
    }
    for (int replica = 0; replica < replicas; ++replica) {
      WorkspaceSize size;
      for (std::size_t i = 0; i < programs.size(); ++i) {
        programs[i].push_back(bindProgram(compiled.module.programs[i], replica));
        size.cover(programs[i].back()->workspaceSize());
      }
      workspaces.emplace_back(size);
    }
  }

  std::unique_ptr<Kernel> bindProgram(const Sequence& steps, int replica) {
    const Site site{replica, shareOf(threads, memories.size()), &rendezvous.placeOf(steps), 0};
    if (memories.size() == 1) return bind(steps, site);
    Kernels kernels;
    kernels.push_back(calling([this, replica] { memories[replica].copyExternals(); }));
    kernels.push_back(meeting(site, nullptr));
    kernels.push_back(bind(steps, site));
    // Here a replica that has missed a Collective is found out.
    kernels.push_back(meeting(site, nullptr));
    return inSequence(std::move(kernels));
  }

  std::unique_ptr<Kernel> bind(const Sequence& steps, const Site& site) {
    Kernels kernels = keepPackings(steps, 1, site);
    const auto add = [&](std::unique_ptr<Kernel> kernel, const Step* step) {
      if (timings) kernel = timings->timed(std::move(kernel), {step, site.replica, site.track});
      kernels.push_back(std::move(kernel));
    };
    const auto addTraffic = [&](std::size_t position) {
      if (!traffic) return;
      const auto meet = [&](const Step* step) { return meeting(site, step); };
      for (auto& [kernel, step] : traffic->before(steps, position, site.replica, meet)) {
        add(std::move(kernel), step);
      }
    };
    for (const Step& step : steps) {
      addTraffic(&step - steps.data());
      if (step.as<program::Discard>() != nullptr) continue;
      if (traffic && step.as<program::Collective>() != nullptr) continue;
      add(std::visit([&](const auto& kind) { return bind(kind, step, site); }, step.operation),
          &step);
    }
    addTraffic(steps.size());
    return inSequence(std::move(kernels));
  }

  /// Returns what must run before the steps.
  Kernels keepPackings(const Sequence& steps, std::int64_t times, const Site& site) {
    Kernels kernels;
    const std::vector<Packings*> expiring = packings[site.replica].add(steps, times);
    if (expiring.empty()) return kernels;
    kernels.push_back(calling([expiring] { std::ranges::for_each(expiring, &Packings::expire); }));
    return kernels;
  }

  std::unique_ptr<Kernel> bind(const program::Parts& parts, const Step& step, const Site& site) {
    Kernels kernels = keepPackings(step.bodies[0], parts.count / parts.lanes, site);
    kernels.push_back(bindParts(step, {memories[site.replica],
                                       packings[site.replica],
                                       site.threads,
                                       timings ? &*timings : nullptr,
                                       {&step, site.replica, site.track}}));
    return inSequence(std::move(kernels));
  }

  template <class Operation>
  std::unique_ptr<Kernel> bind(const Operation& operation, const Step& step, const Site& site) {
    const Binding binding = bindingOf(step, site.replica, site.threads);
    if constexpr (requires { makeKernel(operation, binding); }) {
      return makeKernel(operation, binding);
    } else {
      Kernels bodies;
      for (const Sequence& body : step.bodies) bodies.push_back(bind(body, site));
      return makeControlKernel(step, binding, std::move(bodies), rendezvous);
    }
  }

  std::unique_ptr<Kernel> bind(const program::Parallel&, const Step& step, const Site& site) {
    // Each body's Collectives have a place of their own, where they are checked as a program's are.
    const bool meets = holdsCollective(step);
    Kernels bodies;
    int track = site.track;
    for (const Sequence& body : step.bodies) {
      const Site share{site.replica, shareOf(site.threads, step.bodies.size()),
                       &rendezvous.placeOf(body), track};
      track += tracksOf(body);
      Kernels kernels;
      kernels.push_back(bind(body, share));
      if (meets) kernels.push_back(meeting(share, nullptr));
      bodies.push_back(inSequence(std::move(kernels)));
    }
    Kernels kernels;
    if (meets) kernels.push_back(meeting(site, &step));
    kernels.push_back(
        makeControlKernel(step, {.threads = site.threads}, std::move(bodies), rendezvous));
    return inSequence(std::move(kernels));
  }

  std::unique_ptr<Kernel> bind(const program::Collective& collective, const Step& step,
                               const Site& site) {
    Kernels kernels =
        makeCollectiveKernels(collective, bindingsOf(step, site.threads), site.replica);
    kernels.insert(kernels.begin(), meeting(site, &step));
    kernels.push_back(meeting(site, &step));
    return inSequence(std::move(kernels));
  }

  std::unique_ptr<Kernel> bind(const program::HostCall& call, const Step& step, const Site& site) {
    const Binding binding = bindingOf(step, site.replica, site.threads);
    std::vector<const std::byte*> inputs(binding.inputs.size());
    std::vector<std::byte*> outputs(binding.outputs.size());
    std::ranges::transform(binding.inputs, inputs.begin(), &Operand::data);
    std::ranges::transform(binding.outputs, outputs.begin(), &Operand::data);
    return calling([=, this, &step] {
      const Host& host = hosts[site.replica];
      require(host != nullptr, "{}: the program calls the host, but was run without one",
              step.name);
      const std::scoped_lock lock(hostMutex);
      rendezvous.checkpoint();
      try {
        const SubnormalMode asTheHostExpects(/*flush=*/false);
        host(call.function, inputs, outputs);
      } catch (...) {
        // Under the lock, so that the host is not called again.
        rendezvous.recordFailure();
        throw;
      }
    });
  }

  std::unique_ptr<Kernel> meeting(const Site& site, const Step* step) {
    return calling([this, place = site.place, step] { rendezvous.meet(*place, step); });
  }

  Binding bindingOf(const Step& step, int replica, int share) const {
    const Memory& memory = memories[replica];
    Binding binding{.threads = share, .name = step.name};
    for (const Region& region : step.inputs) {
      binding.inputs.push_back(memory.operandOf(region));
      binding.inputs.back().packings = packings[replica].of(region);
    }
    for (const Region& region : step.outputs) binding.outputs.push_back(memory.operandOf(region));
    return binding;
  }

  /// By replica.
  std::vector<Binding> bindingsOf(const Step& step, int share) const {
    std::vector<Binding> bindings(memories.size());
    for (int i = 0; i < std::ssize(bindings); ++i) bindings[i] = bindingOf(step, i, share);
    return bindings;
  }

  /// The piece in its variable, and in a dense copy of its view at `host`.
  std::pair<Operand, Operand> sidesOf(const program::Piece& piece, DataType type, const void* host,
                                      int replica) const {
    const Variable& variable = compiled.module.variables[piece.variable];
    expect(variable.hostVisible || variable.kind != Variable::Kind::Ordinary,
           "a variable that the host can see");
    auto* bytes = static_cast<std::byte*>(const_cast<void*>(host));
    return {memories.at(replica).operandOf(piece.source(type)),
            operandAt(bytes, piece.destination(0, type))};
  }

  compiler::CompiledModule compiled;
  int threads;
  ExecutorOptions options;
  Rendezvous rendezvous;
  std::optional<Timings> timings;
  /// Present if other ranks have replicas too.
  std::optional<Traffic> traffic;
  /// By replica.
  std::vector<Memory> memories;
  std::vector<OwnedWorkspace> workspaces;
  std::deque<PackingsByOperand> packings;
  std::span<const Host> hosts;
  std::mutex hostMutex;
  /// By program, then by replica.
  std::vector<Kernels> programs;
};

Executor::Executor(compiler::CompiledModule compiled, int threads, ExecutorOptions options) {
  require(threads >= 0, "the number of threads must not be negative, but is {}", threads);
  state_ = std::make_unique<State>(std::move(compiled), threads > 0 ? threads : availableThreads(),
                                   options);
}

Executor::Executor(Executor&&) noexcept = default;
Executor& Executor::operator=(Executor&&) noexcept = default;
Executor::~Executor() = default;

void Executor::run(std::size_t program, const Host& host) { run(program, std::span(&host, 1)); }

void Executor::run(std::size_t program, std::span<const Host> hosts) {
  expect(hosts.size() == state_->memories.size(), "a host for each replica");
  require(program < state_->programs.size(), "there is no program {}: the module has {}", program,
          state_->programs.size());
  state_->hosts = hosts;
  const auto runReplicas = [this, program] {
    state_->rendezvous.run([this, program](int replica) {
      const SubnormalMode mode(state_->options.flushesSubnormals);
      state_->programs[program][replica]->run(state_->workspaces[replica]);
    });
  };
  state_->traffic ? state_->traffic->run(program, runReplicas) : runReplicas();
}

void Executor::reset() {
  for (const Memory& memory : state_->memories) memory.reset();
}

void Executor::releaseTemporaries() const {
  for (const Memory& memory : state_->memories) memory.releaseArena();
  for (const OwnedWorkspace& workspace : state_->workspaces) releasePages(workspace.memory());
}

void Executor::read(DataType type, std::span<const program::Piece> pieces, void* destination,
                    int replica) const {
  for (const program::Piece& piece : pieces) {
    const auto [variable, host] = state_->sidesOf(piece, type, destination, replica);
    copyElements(variable, host, state_->threads);
  }
}

void Executor::write(DataType type, std::span<const program::Piece> pieces, const void* source,
                     int replica) {
  for (const program::Piece& piece : pieces) {
    const Variable::Kind kind = state_->compiled.module.variables[piece.variable].kind;
    expect(kind == Variable::Kind::Ordinary || kind == Variable::Kind::External,
           "a variable that can be written");
    const auto [variable, host] = state_->sidesOf(piece, type, source, replica);
    // Threads would race for an element that the piece repeats.
    copyElements(host, variable, piece.source(type).isBroadcast() ? 1 : state_->threads);
  }
}

const compiler::CompiledModule& Executor::compiled() const { return state_->compiled; }

std::int64_t Executor::workspaceBytes() const { return state_->workspaces.front().memory().size(); }

std::int64_t Executor::exchangeBytes() const {
  return state_->traffic ? state_->traffic->bufferBytes() : 0;
}

std::int64_t Executor::packedBytes() const { return state_->packings.front().bytes(); }

Timings* Executor::timings() const { return state_->timings ? &*state_->timings : nullptr; }

}  // namespace abele::cpu
