#include <algorithm>
#include <unordered_map>
#include <utility>

#include "compiler/accesses.hpp"
#include "compiler/liveness.hpp"
#include "compiler/map_composer.hpp"
#include "compiler/passes.hpp"

namespace abele::compiler {
namespace {

using program::Module;
using program::Region;
using program::Sequence;
using program::Step;
using program::VariableId;

/// Whether a Map has a node or an input that it does not use, or one input twice.
bool hasSpareParts(const Step& step) {
  const program::Map& map = *step.as<program::Map>();
  std::vector<bool> used(map.expression.nodes().size());
  std::size_t inputs = 0;
  for (const auto& result : map.results) used[result.node] = true;
  for (const auto& node : map.expression.nodes()) {
    for (int i = 0; i < arity(node.opcode); ++i) used[node.operands[i]] = true;
    if (node.opcode == program::Opcode::Input) ++inputs;
  }
  const auto isRepeated = [&](const Region& input) {
    return &*std::ranges::find(step.inputs, input) != &input;
  };
  return std::ranges::count(used, false) > 0 || inputs < step.inputs.size() ||
         std::ranges::any_of(step.inputs, isRepeated);
}

/// Walks backwards, knowing at each step which variables something later may read.
class Sweeper {
 public:
  Sweeper(const Module& module, std::vector<bool> live) : module_(module), live_(std::move(live)) {}

  void sweep(Sequence& sequence) {
    std::vector<bool> dead(sequence.size());
    for (std::size_t i = sequence.size(); i-- > 0;) {
      Step& step = sequence[i];
      dead[i] = !(step.bodies.empty() ? sweepLeaf(step) : sweepControl(step));
      if (dead[i]) continue;
      for (const Region& input : step.inputs) live_[input.variable] = true;
    }
    eraseMarked(sequence, dead);
  }

 private:
  bool sweepLeaf(Step& step) {
    const auto isLive = [&](const Region& output) -> bool { return live_[output.variable]; };
    const bool hasEffect =
        step.as<program::HostCall>() != nullptr || step.as<program::Trap>() != nullptr;
    if (!hasEffect && std::ranges::none_of(step.outputs, isLive)) return false;
    if (step.as<program::Map>() != nullptr &&
        (!std::ranges::all_of(step.outputs, isLive) || hasSpareParts(step))) {
      MapComposer composer;
      composer.append(step, isLive);
      step = std::move(composer).finish(std::move(step.name));
    }
    for (const Region& output : step.outputs) {
      if (isWhole(output, module_.variables[output.variable])) live_[output.variable] = false;
    }
    return true;
  }

  bool sweepControl(Step& step) {
    for (const VariableId variable : loopCarried(step, module_)) live_[variable] = true;
    if (step.as<program::Parallel>() != nullptr || step.bodies.size() == 1) {
      // The bodies are independent, so they mean what they would one after another.
      for (Sequence& body : step.bodies) sweep(body);
    } else {
      sweepEachFromTheEnd(step.bodies);
    }
    return step.as<program::While>() != nullptr ||
           !std::ranges::all_of(step.bodies, &Sequence::empty);
  }

  /// Any of the bodies may be the last to run. Only the variables that they name are looked at, so
  /// that the time does not grow with the rest of the program.
  void sweepEachFromTheEnd(std::vector<Sequence>& bodies) {
    std::vector<VariableId> needed;
    std::unordered_map<VariableId, std::size_t> notNeededBy;
    for (Sequence& body : bodies) {
      std::unordered_map<VariableId, bool> liveAfter;
      forEachRegion(
          body, [&](const Region& region) { liveAfter[region.variable] = live_[region.variable]; });
      sweep(body);
      for (const auto& [variable, isLive] : liveAfter) {
        if (live_[variable]) {
          needed.push_back(variable);
        } else {
          ++notNeededBy[variable];
        }
        live_[variable] = isLive;
      }
    }
    for (const auto& [variable, count] : notNeededBy) {
      if (count == bodies.size()) live_[variable] = false;
    }
    for (const VariableId variable : needed) live_[variable] = true;
  }

  const Module& module_;
  /// By variable.
  std::vector<bool> live_;
};

}  // namespace

void dropDeadSteps(Module& module) {
  std::vector<bool> lasting = findTemporaries(module);
  lasting.flip();
  for (Sequence& sequence : module.programs) Sweeper(module, lasting).sweep(sequence);
}

}  // namespace abele::compiler
