#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/liveness.hpp"
#include "compiler/map_composer.hpp"
#include "compiler/passes.hpp"

namespace abele::compiler {
namespace {

using program::Module;
using program::Region;
using program::Sequence;
using program::Step;

/// Walks backwards, knowing at each step which variables something later may read.
class Sweeper {
 public:
  explicit Sweeper(const Module& module) : module_(module) {}

  void sweep(Sequence& sequence, VariableSet& live) const {
    Sequence kept;
    for (Step& step : std::views::reverse(sequence)) {
      if (step.bodies.empty() ? sweepLeaf(step, live) : sweepControl(step, live)) {
        for (const Region& input : step.inputs) live.insert(input.variable);
        kept.push_back(std::move(step));
      }
    }
    std::ranges::reverse(kept);
    sequence = std::move(kept);
  }

 private:
  bool sweepLeaf(Step& step, VariableSet& live) const {
    const auto isLive = [&](const Region& output) { return live.contains(output.variable); };
    const bool hasEffect =
        step.as<program::HostCall>() != nullptr || step.as<program::Trap>() != nullptr;
    if (!hasEffect && std::ranges::none_of(step.outputs, isLive)) return false;
    if (step.as<program::Map>() != nullptr) {
      MapComposer composer;
      composer.append(step, isLive);
      step = std::move(composer).finish(std::move(step.name));
    }
    for (const Region& output : step.outputs) {
      if (isWhole(output, module_.variables[output.variable])) live.erase(output.variable);
    }
    return true;
  }

  bool sweepControl(Step& step, VariableSet& live) const {
    if (step.as<program::Parallel>() != nullptr) {
      // The bodies are independent, so they mean what they would one after another.
      for (Sequence& body : step.bodies) sweep(body, live);
    } else {
      sweepEachFromTheEnd(step, live);
    }
    return step.as<program::While>() != nullptr ||
           !std::ranges::all_of(step.bodies, &Sequence::empty);
  }

  /// Any of the bodies may be the last to run.
  void sweepEachFromTheEnd(Step& step, VariableSet& live) const {
    VariableSet afterBody = loopCarried(step, module_);
    afterBody.insert(live.begin(), live.end());
    VariableSet before;
    for (Sequence& body : step.bodies) {
      VariableSet inBody = afterBody;
      sweep(body, inBody);
      before.merge(inBody);
    }
    live = std::move(before);
  }

  const Module& module_;
};

}  // namespace

void dropDeadSteps(Module& module) {
  const std::vector<bool> temporary = findTemporaries(module);
  for (Sequence& sequence : module.programs) {
    VariableSet live;
    forEachStep(sequence, [&](const Step& step) {
      for (const Region& output : step.outputs) {
        if (!temporary[output.variable]) live.insert(output.variable);
      }
    });
    Sweeper(module).sweep(sequence, live);
  }
}

}  // namespace abele::compiler
