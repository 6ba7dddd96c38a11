#include "program/module.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace abele::program {

bool isCopy(const Step& step) {
  const Map* map = step.as<Map>();
  return map != nullptr && !map->reduces() && step.inputs.size() == 1 && step.outputs.size() == 1 &&
         map->expression[map->results[0].node].opcode == Opcode::Input;
}

double identityOf(Reducer reducer, DataType type) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  switch (reducer) {
    case Reducer::Multiply: return 1;
    case Reducer::Min: return infinity;
    case Reducer::Max: return type == DataType::BOOL ? 0 : -infinity;
    default: return 0;
  }
}

bool haveSameRows(const Step& a, const Step& b) {
  return a.live == b.live && (!a.live || a.inputs.back() == b.inputs.back());
}

bool isWhole(const Region& region, const Variable& variable) {
  if (region.size() != variable.size) return false;
  if (region.isDense()) return true;
  // With as many points as elements, it is enough that the strides nest with no gap.
  Axes inwardOut = axisRange(0, std::ssize(region.shape));
  std::erase_if(inwardOut, [&](std::int64_t axis) { return region.shape[axis] == 1; });
  std::ranges::sort(inwardOut, {}, [&](std::int64_t i) { return std::abs(region.strides[i]); });
  std::int64_t inner = 1;
  for (const std::int64_t axis : inwardOut) {
    if (std::abs(region.strides[axis]) != inner) return false;
    inner *= region.shape[axis];
  }
  return true;
}

std::set<VariableId> writtenExternals(const Module& module) {
  std::set<VariableId> written;
  for (const Sequence& steps : module.programs) {
    forEachStep(steps, [&](const Step& step) {
      for (const Region& output : step.outputs) {
        if (module.variables[output.variable].kind != Variable::Kind::External) continue;
        written.insert(output.variable);
      }
    });
  }
  return written;
}

}  // namespace abele::program
