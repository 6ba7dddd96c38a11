#include "compiler/liveness.hpp"

#include <memory_resource>

namespace abele::compiler {
namespace {

using program::Module;
using program::Region;
using program::Sequence;
using program::Step;
using program::Variable;

/// Walks steps in the order in which they first run.
class ExposureFinder {
 public:
  ExposureFinder(const Module& module, std::pmr::memory_resource& memory)
      : module_(module), memory_(memory), overwritten_(&memory) {}

  void walk(const Sequence& sequence) {
    for (const Step& step : sequence) walk(step);
  }

  void walk(const Step& step) {
    if (step.as<program::Repeat>() != nullptr || step.as<program::Parallel>() != nullptr) {
      for (const Sequence& body : step.bodies) walk(body);
    } else if (step.as<program::While>() != nullptr) {
      walk(step.bodies[0]);
      read(step);
      walkIfTaken(step.bodies[1]);
    } else {
      read(step);
      walkAlternatives(step.bodies);
      for (const Region& output : step.outputs) {
        if (isWhole(output, module_.variables[output.variable])) {
          overwritten_.insert(output.variable);
        }
      }
    }
  }

  VariableSet exposed;

 private:
  /// Nearly every variable gets here, and an allocation for each would take most of the time.
  using Overwritten = std::pmr::unordered_set<program::VariableId>;

  void read(program::VariableId variable) {
    if (!overwritten_.contains(variable)) exposed.insert(variable);
  }

  void read(const Step& step) {
    for (const Region& input : step.inputs) read(input.variable);
  }

  /// Returns what the body overwrites if it runs.
  Overwritten walkIfTaken(const Sequence& body) {
    ExposureFinder inner(module_, memory_);
    inner.walk(body);
    for (const program::VariableId variable : inner.exposed) read(variable);
    return std::move(inner.overwritten_);
  }

  void walkAlternatives(const std::vector<Sequence>& bodies) {
    Overwritten byAll(&memory_);
    for (const Sequence& body : bodies) {
      Overwritten byThis = walkIfTaken(body);
      if (&body != bodies.data()) std::erase_if(byThis, [&](auto v) { return !byAll.contains(v); });
      byAll = std::move(byThis);
    }
    overwritten_.merge(byAll);
  }

  const Module& module_;
  std::pmr::memory_resource& memory_;
  Overwritten overwritten_;
};

/// The variables whose values from before the sequence it may read.
VariableSet exposedReads(const Sequence& sequence, const Module& module) {
  std::pmr::monotonic_buffer_resource memory;
  ExposureFinder finder(module, memory);
  finder.walk(sequence);
  return std::move(finder.exposed);
}

}  // namespace

VariableSet loopCarried(const Step& step, const Module& module) {
  if (step.as<program::Switch>() != nullptr || step.as<program::Parallel>() != nullptr) return {};
  VariableSet carried;
  for (const Sequence& body : step.bodies) carried.merge(exposedReads(body, module));
  for (const Region& predicate : step.inputs) carried.insert(predicate.variable);
  return carried;
}

std::vector<bool> findTemporaries(const Module& module) {
  std::vector<bool> temporary;
  temporary.reserve(module.variables.size());
  for (const Variable& variable : module.variables) {
    temporary.push_back(variable.kind == Variable::Kind::Ordinary && !variable.hostVisible);
  }
  for (const Sequence& sequence : module.programs) {
    for (const auto variable : exposedReads(sequence, module)) temporary[variable] = false;
  }
  return temporary;
}

}  // namespace abele::compiler
