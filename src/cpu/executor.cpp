#include "cpu/executor.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/element_types.hpp"
#include "core/error.hpp"
#include "cpu/kernel.hpp"
#include "cpu/threads.hpp"

namespace abele::cpu {
namespace {

using program::Region;
using program::Step;
using program::Variable;
using Space = compiler::Placement::Space;

/// A step with its addresses, and either a kernel or what the executor needs to run it itself.
struct BoundStep {
  const Step* step = nullptr;
  std::unique_ptr<Kernel> kernel;
  std::vector<const std::byte*> inputs;
  std::vector<std::byte*> outputs;
  std::vector<std::vector<BoundStep>> bodies;
};

using BoundSequence = std::vector<BoundStep>;

Array allocate(std::size_t bytes) { return {DataType::UINT8, {static_cast<std::int64_t>(bytes)}}; }

Operand operandAt(std::byte* variable, const Region& region) {
  return {variable + region.offset * static_cast<std::int64_t>(sizeOf(region.type)), region.type,
          region.shape, region.strides};
}

/// The one element that steers a While, a Switch or a Trap.
template <class To>
To controlValue(const BoundStep& bound) {
  return withElementType(bound.step->inputs[0].type, [&]<class T>() {
    return convert<To>(*reinterpret_cast<const T*>(bound.inputs[0]));
  });
}

}  // namespace

struct Executor::State {
  State(compiler::CompiledModule module, int threadLimit)
      : compiled(std::move(module)),
        threads(threadLimit),
        persistent(allocate(compiled.memory.persistentBytes)),
        arena(allocate(compiled.memory.arenaBytes)) {
    const ThreadLimit limit(threads);
    std::size_t workspaceBytes = 0;
    for (const program::Sequence& steps : compiled.module.programs) {
      programs.push_back(bind(steps, workspaceBytes));
    }
    workspace = allocate(workspaceBytes);
    initialise(/*alreadyZero=*/true);
  }

  void initialise(bool alreadyZero) const {
    for (program::VariableId id = 0; id < std::ssize(compiled.module.variables); ++id) {
      if (compiled.memory.placements[id].space != Space::Persistent) continue;
      const Variable& variable = compiled.module.variables[id];
      if (variable.data) {
        std::copy_n(variable.data.bytes(), variable.byteSize(), addressOf(id));
      } else if (!alreadyZero) {
        std::memset(addressOf(id), 0, variable.byteSize());
      }
    }
  }

  std::byte* addressOf(program::VariableId id) const {
    const compiler::Placement& placement = compiled.memory.placements[id];
    switch (placement.space) {
      case Space::Data: return compiled.module.variables[id].data.bytes();
      case Space::Persistent: return persistent.bytes() + placement.offset;
      case Space::Arena: return arena.bytes() + placement.offset;
      case Space::None: break;
    }
    bug("a variable that has memory");
  }

  Operand operandOf(const Region& region) const {
    if (compiled.module.variables[region.variable].kind == Variable::Kind::Index) {
      return {nullptr, region.type, region.shape, region.strides, region.offset};
    }
    return operandAt(addressOf(region.variable), region);
  }

  BoundSequence bind(const program::Sequence& steps, std::size_t& workspaceBytes) const {
    BoundSequence sequence;
    for (const Step& step : steps) {
      if (step.as<program::Discard>() != nullptr) continue;
      Binding binding{.threads = threads, .name = step.name};
      for (const Region& region : step.inputs) binding.inputs.push_back(operandOf(region));
      for (const Region& region : step.outputs) binding.outputs.push_back(operandOf(region));

      BoundStep& bound = sequence.emplace_back(&step);
      std::visit(
          [&](const auto& operation) {
            if constexpr (requires { makeKernel(operation, binding); }) {
              bound.kernel = makeKernel(operation, binding);
              workspaceBytes = std::max(workspaceBytes, bound.kernel->workspaceBytes());
            }
          },
          step.operation);
      if (bound.kernel) continue;
      for (const Operand& input : binding.inputs) bound.inputs.push_back(input.data);
      for (const Operand& output : binding.outputs) bound.outputs.push_back(output.data);
      for (const auto& body : step.bodies) bound.bodies.push_back(bind(body, workspaceBytes));
    }
    return sequence;
  }

  void run(const BoundSequence& sequence, const Host& host) const {
    for (const BoundStep& bound : sequence) {
      if (bound.kernel) {
        bound.kernel->run(workspace.bytes());
      } else {
        runControl(bound, host);
      }
    }
  }

  void runControl(const BoundStep& bound, const Host& host) const {
    const Step& step = *bound.step;
    if (const auto* call = step.as<program::HostCall>()) {
      require(host != nullptr, "{}: the program calls the host, but was run without one",
              step.name);
      host(call->function, bound.inputs, bound.outputs);
    } else if (const auto* trap = step.as<program::Trap>()) {
      const auto fault = controlValue<std::size_t>(bound);
      if (fault != 0) fail("{}: {}", step.name, trap->faults[fault - 1]);
    } else if (const auto* repeat = step.as<program::Repeat>()) {
      for (std::int64_t turn = 0; turn < repeat->count; ++turn) run(bound.bodies[0], host);
    } else if (step.as<program::While>() != nullptr) {
      for (run(bound.bodies[0], host); controlValue<bool>(bound); run(bound.bodies[0], host)) {
        run(bound.bodies[1], host);
      }
    } else if (const auto* choice = step.as<program::Switch>()) {
      const auto match = std::ranges::find(choice->cases, controlValue<std::int64_t>(bound));
      run(bound.bodies[match - choice->cases.begin()], host);
    } else {
      bug("a kernel for every other step");
    }
  }

  /// The piece in its variable, and in a dense copy of its view at `host`.
  std::pair<Operand, Operand> sidesOf(const program::Piece& piece, DataType type,
                                      const void* host) const {
    const Variable& variable = compiled.module.variables[piece.variable];
    expect(variable.hostVisible || variable.kind != Variable::Kind::Ordinary,
           "a variable that the host can see");
    auto* bytes = static_cast<std::byte*>(const_cast<void*>(host));
    return {operandOf(piece.source(type)), operandAt(bytes, piece.destination(0, type))};
  }

  compiler::CompiledModule compiled;
  int threads;
  Array persistent;
  Array arena;
  Array workspace;
  std::vector<BoundSequence> programs;
};

namespace {

void copyElements(const Operand& from, const Operand& to, int threads) {
  const auto isDense = [](const Operand& operand) {
    return operand.data != nullptr && operand.strides == rowMajorStrides(operand.shape);
  };
  if (isDense(from) && isDense(to)) {
    std::memmove(to.data, from.data, elementCount(from.shape) * sizeOf(from.type));
    return;
  }
  program::Map copy{.extent = {.outer = elementCount(from.shape)}};
  copy.results = {{copy.expression.input(0, from.type)}};
  const std::unique_ptr<Kernel> kernel = makeKernel(copy, {{from}, {to}, threads});
  kernel->run(allocate(kernel->workspaceBytes()).bytes());
}

}  // namespace

Executor::Executor(compiler::CompiledModule compiled, int threads) {
  require(threads >= 0, "the number of threads must not be negative, but is {}", threads);
  state_ = std::make_unique<State>(std::move(compiled), threads > 0 ? threads : availableThreads());
}

Executor::Executor(Executor&&) noexcept = default;
Executor& Executor::operator=(Executor&&) noexcept = default;
Executor::~Executor() = default;

void Executor::run(std::size_t program, const Host& host) {
  require(program < state_->programs.size(), "there is no program {}: the module has {}", program,
          state_->programs.size());
  const ThreadLimit limit(state_->threads);
  state_->run(state_->programs[program], host);
}

void Executor::reset() { state_->initialise(/*alreadyZero=*/false); }

void Executor::read(const program::View& view, void* destination) const {
  for (const program::Piece& piece : view.pieces()) {
    const auto [variable, host] = state_->sidesOf(piece, view.type(), destination);
    copyElements(variable, host, state_->threads);
  }
}

void Executor::write(const program::View& view, const void* source) {
  // Threads would race for an element that the view repeats.
  const int threads = view.isBroadcast() ? 1 : state_->threads;
  for (const program::Piece& piece : view.pieces()) {
    const Variable::Kind kind = state_->compiled.module.variables[piece.variable].kind;
    expect(kind == Variable::Kind::Ordinary || kind == Variable::Kind::External,
           "a variable that can be written");
    const auto [variable, host] = state_->sidesOf(piece, view.type(), source);
    copyElements(host, variable, threads);
  }
}

const compiler::CompiledModule& Executor::compiled() const { return state_->compiled; }

}  // namespace abele::cpu
