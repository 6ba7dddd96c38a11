#include "compiler/liveness.hpp"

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
  explicit ExposureFinder(const Module& module) : module_(module) {}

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
  void read(program::VariableId variable) {
    if (!overwritten_.contains(variable)) exposed.insert(variable);
  }

  void read(const Step& step) {
    for (const Region& input : step.inputs) read(input.variable);
  }

  /// Returns what the body overwrites if it runs.
  VariableSet walkIfTaken(const Sequence& body) {
    ExposureFinder inner(module_);
    inner.walk(body);
    for (const program::VariableId variable : inner.exposed) read(variable);
    return std::move(inner.overwritten_);
  }

  void walkAlternatives(const std::vector<Sequence>& bodies) {
    VariableSet byAll;
    for (const Sequence& body : bodies) {
      VariableSet byThis = walkIfTaken(body);
      if (&body != bodies.data()) std::erase_if(byThis, [&](auto v) { return !byAll.contains(v); });
      byAll = std::move(byThis);
    }
    overwritten_.merge(byAll);
  }

  const Module& module_;
  VariableSet overwritten_;
};

/// The variables whose values from before the sequence it may read.
VariableSet exposedReads(const Sequence& sequence, const Module& module) {
  ExposureFinder finder(module);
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
