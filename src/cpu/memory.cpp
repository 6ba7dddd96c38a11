#include "cpu/memory.hpp"

#include <algorithm>
#include <cstring>

#include "core/error.hpp"

namespace abele::cpu {

using program::Region;
using program::Variable;
using Space = compiler::Placement::Space;

Operand operandAt(std::byte* variable, const Region& region) {
  return {variable + region.offset * static_cast<std::int64_t>(sizeOf(region.type)), region.type,
          region.shape, region.strides};
}

Memory::Memory(const compiler::CompiledModule& compiled, int replica)
    : compiled_(compiled),
      replica_(replica),
      persistent_(DataType::UINT8, {compiled.memory.persistentBytes}) {
  initialise(/*alreadyZero=*/true);
  if (replica % compiled.module.replicas == 0) return;
  for (const program::VariableId id : writtenExternals(compiled.module)) {
    const Variable& variable = compiled.module.variables[id];
    externalCopies_.try_emplace(id, variable.type, Shape{variable.size});
  }
}

Operand Memory::operandOf(const Region& region) const {
  if (compiled_.module.variables[region.variable].kind == Variable::Kind::Index) {
    return {nullptr, region.type, region.shape, region.strides, region.offset};
  }
  return operandAt(addressOf(region.variable), region);
}

std::int64_t Memory::laneStride(const Region& region) const {
  return compiled_.memory.placements[region.variable].laneBytes /
         static_cast<std::int64_t>(sizeOf(region.type));
}

void Memory::copyExternals() const {
  for (const auto& [id, copy] : externalCopies_) {
    std::copy_n(compiled_.module.variables[id].data.bytes(), copy.byteSize(), copy.bytes());
  }
}

void Memory::initialise(bool alreadyZero) const {
  for (program::VariableId id = 0; id < std::ssize(compiled_.module.variables); ++id) {
    if (compiled_.memory.placements[id].space != Space::Persistent) continue;
    const Variable& variable = compiled_.module.variables[id];
    if (variable.data) {
      std::copy_n(variable.data.bytes(), variable.byteSize(), addressOf(id));
    } else if (!alreadyZero) {
      std::memset(addressOf(id), 0, variable.byteSize());
    }
  }
}

std::byte* Memory::addressOf(program::VariableId id) const {
  const compiler::Placement& placement = compiled_.memory.placements[id];
  const Variable& variable = compiled_.module.variables[id];
  switch (placement.space) {
    case Space::Data:
      if (externalCopies_.contains(id)) return externalCopies_.at(id).bytes();
      return variable.data.bytes() + (variable.perReplica ? replica_ * variable.byteSize() : 0);
    case Space::Persistent: return persistent_.bytes() + placement.offset;
    case Space::Arena: return temporaries_ + placement.offset;
    case Space::None: break;
  }
  bug("a variable that has memory");
}

}  // namespace abele::cpu
