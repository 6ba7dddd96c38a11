#include "cpu/backend.hpp"

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "cpu/collective.hpp"
#include "cpu/control.hpp"
#include "cpu/copy.hpp"
#include "cpu/live_rows.hpp"
#include "cpu/memory.hpp"
#include "cpu/packings.hpp"
#include "cpu/parts.hpp"
#include "cpu/subnormals.hpp"
#include "cpu/threads.hpp"
#include "cpu/traffic.hpp"
#include "program/parts.hpp"
#include "runtime/timings.hpp"

namespace abele::cpu {
namespace {

using program::Region;
using program::Sequence;
using program::Step;
using program::Variable;
using runtime::Host;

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

class Executor final : public runtime::Executor {
 public:
  Executor(compiler::CompiledModule compiled, std::shared_ptr<runtime::Arena> arena,
           const runtime::ExecutorOptions& options)
      : compiled_(std::move(compiled)),
        arena_(std::move(arena)),
        options_(options),
        rendezvous_(compiled_.module.replicas, options.threads),
        timings_(options.timed ? std::make_unique<runtime::Timings>() : nullptr),
        packings_(compiled_.module, options.packsConstants ? arena_.get() : nullptr) {
    const std::int64_t arenaBefore = arena_->bytes();
    const int replicas = compiled_.module.replicas;
    const double temporaries = replicas * static_cast<double>(compiled_.memory.arenaBytes);
    requireMemory(replicas * static_cast<double>(compiled_.memory.persistentBytes) +
                      std::max(temporaries - static_cast<double>(arenaBefore), 0.0),
                  "a run of the compiled program");
    const int first = compiled_.ranks > 1 ? ranks::Job::current().rank() * replicas : 0;
    for (int replica = 0; replica < replicas; ++replica) {
      memories_.emplace_back(compiled_, first + replica);
    }
    if (compiled_.ranks > 1) traffic_.emplace(compiled_.module, ranks::Job::current());
    arena_->reserve(need());
    bindPrograms();
    inheritedBytes_ = std::min(arenaBefore, need().temporaries + need().scratch);
    for (const auto& packings : packings_.lasting()) inheritedBytes_ += packings->currentBytes();
  }

  void run(std::size_t program, std::span<const Host> hosts) override {
    expect(hosts.size() == memories_.size(), "a host for each replica");
    require(program < compiled_.module.programs.size(), "there is no program {}: the module has {}",
            program, compiled_.module.programs.size());
    arena_->reserve(need());  // An arena that failed to grow may have lost its scratch.
    while (compiled_.memory.arenaBytes > 0 && boundTo_ != arena_->temporaries()) bindPrograms();
    hosts_ = hosts;
    const auto runReplicas = [this, program] {
      rendezvous_.run([this, program](int replica) {
        const SubnormalMode mode(options_.flushesSubnormals);
        programs_[program][replica]->run(
            {arena_->scratch(need()) + replica * workspaceBytes(), workspace_});
      });
    };
    traffic_ ? traffic_->run(program, runReplicas) : runReplicas();
  }

  void reset() override { std::ranges::for_each(memories_, &Memory::reset); }
  void releaseTemporaries() const override { arena_->release(); }

  void read(DataType type, std::span<const program::Piece> pieces, void* destination,
            int replica) const override {
    for (const program::Piece& piece : pieces) {
      const auto [variable, host] = sidesOf(piece, type, destination, replica);
      copyElements(variable, host, options_.threads);
    }
  }

  void write(DataType type, std::span<const program::Piece> pieces, const void* source,
             int replica) override {
    for (const program::Piece& piece : pieces) {
      const Variable::Kind kind = compiled_.module.variables[piece.variable].kind;
      expect(kind == Variable::Kind::Ordinary || kind == Variable::Kind::External,
             "a variable that can be written");
      const auto [variable, host] = sidesOf(piece, type, source, replica);
      // Threads would race for an element that the piece repeats.
      copyElements(host, variable, piece.source(type).isBroadcast() ? 1 : options_.threads);
    }
  }

  const compiler::CompiledModule& compiled() const override { return compiled_; }
  std::int64_t workspaceBytes() const override { return workspace_.paddedBytes(); }
  std::vector<std::span<const std::byte>> packedConstants() const override {
    std::vector<std::span<const std::byte>> all;
    for (const auto& packings : packings_.lasting()) {
      for (const Array& form : packings->storage()) all.emplace_back(form.bytes(), form.byteSize());
    }
    return all;
  }
  std::int64_t inheritedBytes() const override { return inheritedBytes_; }
  std::int64_t exchangeBytes() const override { return traffic_ ? traffic_->bufferBytes() : 0; }
  runtime::Timings* timings() const override { return timings_.get(); }

 private:
  /// Where a step runs.
  struct Site {
    int replica;
    int threads;
    Rendezvous::Place* place;
    int track;
  };

  runtime::Arena::Need need() const {
    const int replicas = compiled_.module.replicas;
    return {replicas * compiled_.memory.arenaBytes, replicas * workspaceBytes()};
  }

  /// To where the arena is now. Variables, packed constants and timings outlast the kernels.
  void bindPrograms() {
    boundTo_ = nullptr;
    programs_.clear();
    if (timings_) timings_->rewind();
    const int replicas = compiled_.module.replicas;
    for (int replica = 0; replica < replicas; ++replica) {
      memories_[replica].placeTemporaries(arena_->temporaries() +
                                          replica * compiled_.memory.arenaBytes);
    }
    if (traffic_) {
      traffic_->bind(
          [&](const Step& step) { return bindingsOf(step, shareOf(options_.threads, replicas)); });
    }
    for (const Sequence& steps : compiled_.module.programs) {
      Kernels& byReplica = programs_.emplace_back();
      for (int replica = 0; replica < replicas; ++replica) {
        packings_.forgetSteps();
        workspace_.cover(byReplica.emplace_back(bindProgram(steps, replica))->workspaceSize());
      }
    }
    boundTo_ = arena_->temporaries();
    arena_->reserve(need());  // Only the kernels know their scratch.
  }

  std::unique_ptr<Kernel> bindProgram(const Sequence& steps, int replica) {
    const Site site{replica, shareOf(options_.threads, memories_.size()),
                    &rendezvous_.placeOf(steps), 0};
    if (memories_.size() == 1) return bind(steps, site);
    Kernels kernels;
    kernels.push_back(calling([this, replica] { memories_[replica].copyExternals(); }));
    kernels.push_back(meeting(site, nullptr));
    kernels.push_back(bind(steps, site));
    // Here a replica that has missed a Collective is found out.
    kernels.push_back(meeting(site, nullptr));
    return inSequence(std::move(kernels));
  }

  std::unique_ptr<Kernel> bind(const Sequence& steps, const Site& site) {
    return packings_.keepDuring(steps, 1, memories_[site.replica],
                                [&] { return bindEach(steps, site); });
  }

  std::unique_ptr<Kernel> bindEach(const Sequence& steps, const Site& site) {
    Kernels kernels;
    const auto add = [&](std::unique_ptr<Kernel> kernel, const Step* step) {
      if (timings_) kernel = timed(std::move(kernel), *timings_, {step, site.replica, site.track});
      kernels.push_back(std::move(kernel));
    };
    const auto addTraffic = [&](std::size_t position) {
      if (!traffic_) return;
      const auto meet = [&](const Step* step) { return meeting(site, step); };
      for (auto& [kernel, step] : traffic_->before(steps, position, site.replica, meet)) {
        add(std::move(kernel), step);
      }
    };
    for (const Step& step : steps) {
      addTraffic(&step - steps.data());
      if (step.as<program::Discard>() != nullptr) continue;
      if (traffic_ && step.as<program::Collective>() != nullptr) continue;
      requireRoomToGrow("the next part of the program's kernels");
      add(std::visit([&](const auto& kind) { return bind(kind, step, site); }, step.operation),
          &step);
    }
    addTraffic(steps.size());
    return inSequence(std::move(kernels));
  }

  std::unique_ptr<Kernel> bind(const program::Parts& parts, const Step& step, const Site& site) {
    const Memory& memory = memories_[site.replica];
    return packings_.keepDuring(step.bodies[0], parts.count / parts.lanes, memory,
                                [&] { return bindParts(step, partsSite(step, site)); });
  }

  PartsSite partsSite(const Step& step, const Site& site) const {
    return {memories_[site.replica],
            packings_,
            site.threads,
            timings_.get(),
            {&step, site.replica, site.track}};
  }

  template <class Operation>
  std::unique_ptr<Kernel> bind(const Operation& operation, const Step& step, const Site& site) {
    const Binding binding = bindingOf(step, site.replica, site.threads);
    if (step.live) return bindLiveRows(step, binding);
    if constexpr (requires { makeKernel(operation, binding); }) {
      return makeKernel(operation, binding);
    } else {
      const auto bindControl = [&] {
        if (const Step* parts = partsOfEachTurn(step, compiled_.module.variables))
          return bindTurnsInParts(step, *parts, partsSite(step, site));
        Kernels bodies;
        for (const Sequence& body : step.bodies) bodies.push_back(bind(body, site));
        return makeControlKernel(step, binding, std::move(bodies), rendezvous_);
      };
      const bool loops =
          step.as<program::Repeat>() != nullptr || step.as<program::While>() != nullptr;
      return loops ? packings_.keepDuringLoop(step, memories_[site.replica], bindControl)
                   : bindControl();
    }
  }

  std::unique_ptr<Kernel> bind(const program::Parallel&, const Step& step, const Site& site) {
    // Each body's Collectives have a place of their own, where they are checked as a program's are.
    const bool meets = holdsCollective(step);
    Kernels bodies;
    int track = site.track;
    for (const Sequence& body : step.bodies) {
      const Site share{site.replica, shareOf(site.threads, step.bodies.size()),
                       &rendezvous_.placeOf(body), track};
      track += tracksOf(body);
      Kernels kernels;
      kernels.push_back(bind(body, share));
      if (meets) kernels.push_back(meeting(share, nullptr));
      bodies.push_back(inSequence(std::move(kernels)));
    }
    Kernels kernels;
    if (meets) kernels.push_back(meeting(site, &step));
    kernels.push_back(
        makeControlKernel(step, {.threads = site.threads}, std::move(bodies), rendezvous_));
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
      const Host& host = hosts_[site.replica];
      require(host != nullptr, "{}: the program calls the host, but was run without one",
              step.name);
      const std::scoped_lock lock(hostMutex_);
      rendezvous_.checkpoint();
      try {
        const SubnormalMode asTheHostExpects(/*flush=*/false);
        host(call.function, inputs, outputs);
      } catch (...) {
        // Under the lock, so that the host is not called again.
        rendezvous_.recordFailure();
        throw;
      }
    });
  }

  std::unique_ptr<Kernel> meeting(const Site& site, const Step* step) {
    return calling([this, place = site.place, step] { rendezvous_.meet(*place, step); });
  }

  Binding bindingOf(const Step& step, int replica, int share) const {
    const Memory& memory = memories_[replica];
    Binding binding{.threads = share, .name = step.name};
    for (const Region& region : step.inputs) {
      binding.inputs.push_back(memory.operandOf(region));
      binding.inputs.back().packings = packings_.of(region);
    }
    for (const Region& region : step.outputs) binding.outputs.push_back(memory.operandOf(region));
    return binding;
  }

  /// By replica.
  std::vector<Binding> bindingsOf(const Step& step, int share) const {
    std::vector<Binding> bindings(memories_.size());
    for (int i = 0; i < std::ssize(bindings); ++i) bindings[i] = bindingOf(step, i, share);
    return bindings;
  }

  /// The piece in its variable, and in a dense copy of its view at `host`.
  std::pair<Operand, Operand> sidesOf(const program::Piece& piece, DataType type, const void* host,
                                      int replica) const {
    const Variable& variable = compiled_.module.variables[piece.variable];
    expect(variable.hostVisible || variable.kind != Variable::Kind::Ordinary,
           "a variable that the host can see");
    auto* bytes = static_cast<std::byte*>(const_cast<void*>(host));
    return {memories_.at(replica).operandOf(piece.source(type)),
            operandAt(bytes, piece.destination(0, type))};
  }

  compiler::CompiledModule compiled_;
  std::shared_ptr<runtime::Arena> arena_;
  runtime::ExecutorOptions options_;
  Rendezvous rendezvous_;
  std::unique_ptr<runtime::Timings> timings_;
  /// Present if other ranks have replicas too.
  std::optional<Traffic> traffic_;
  /// By replica.
  std::vector<Memory> memories_;
  PackingsByOperand packings_;
  std::span<const Host> hosts_;
  std::mutex hostMutex_;
  /// By program, then by replica.
  std::vector<Kernels> programs_;
  /// Where those kernels take the temporaries to be.
  std::byte* boundTo_ = nullptr;
  /// Of each replica.
  WorkspaceSize workspace_;
  std::int64_t inheritedBytes_ = 0;
};

class Backend final : public runtime::Backend {
 public:
  compiler::Options compilerOptions(int threads) const override {
    return {.threads = threads > 0 ? threads : availableThreads()};
  }

  std::unique_ptr<runtime::Executor> load(compiler::CompiledModule compiled,
                                          std::shared_ptr<runtime::Arena> arena,
                                          const runtime::ExecutorOptions& options) const override {
    require(options.threads >= 0, "the number of threads must not be negative, but is {}",
            options.threads);
    runtime::ExecutorOptions chosen = options;
    if (chosen.threads == 0) chosen.threads = availableThreads();
    return std::make_unique<Executor>(std::move(compiled), std::move(arena), chosen);
  }
};

}  // namespace

const runtime::Backend& backend() {
  static const Backend one;
  return one;
}

}  // namespace abele::cpu
