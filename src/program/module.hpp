#pragma once

#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "program/operations.hpp"
#include "program/region.hpp"
#include "program/variable.hpp"

namespace abele::program {

struct Step;
using Sequence = std::vector<Step>;

/// One operation on regions. It touches no memory but these and its bodies'.
/// No operand is empty, except a host call's.
struct Step {
  Operation operation;
  std::vector<Region> inputs;
  std::vector<Region> outputs;
  /// For control flow.
  std::vector<Sequence> bodies;
  /// What the user knows it as, for errors and profiles.
  std::string name;
  std::optional<LiveRows> live = std::nullopt;

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&operation);
  }
};

/// Programs that can be run in any order, and the variables that they share.
struct Module {
  std::vector<Variable> variables;
  std::vector<Sequence> programs;
  /// How many copies run at once, each with Ordinary variables of its own.
  int replicas = 1;
};

/// Whether the step is a Map that only copies its one input to its one output.
bool isCopy(const Step& step);

/// What a reduction of no values gives.
double identityOf(Reducer reducer, DataType type);

/// Whether both steps work on all their rows, or else on the same ones.
bool haveSameRows(const Step& a, const Step& b);

/// Whether the region holds each element of its variable, once.
bool isWhole(const Region& region, const Variable& variable);

/// The External variables that a step writes. Each replica but the first has a copy of them.
std::set<VariableId> writtenExternals(const Module& module);

/// Calls `visit` on each step in order, a control step before its bodies.
template <class Steps, class Visit>
void forEachStep(Steps& sequence, const Visit& visit) {
  for (auto& step : sequence) {
    visit(step);
    for (auto& body : step.bodies) forEachStep(body, visit);
  }
}

}  // namespace abele::program
