#include "cpu/packings.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>

namespace abele::cpu {

Packing& Packings::inForm(const Shape& form, std::int64_t bytes) {
  Packing& packing = forms_[form];
  if (!packing.storage) packing.storage = Array(DataType::UINT8, {bytes});
  return packing;
}

void Packings::expire() {
  for (auto& [form, packing] : forms_) packing.current = false;
}

std::int64_t Packings::bytes() const {
  std::int64_t total = 0;
  for (const auto& [form, packing] : forms_) total += packing.storage.size();
  return total;
}

std::vector<Reuse> findReuses(const program::Sequence& steps, const program::Module& module,
                              bool constants) {
  // Fewer uses would not repay the memory.
  constexpr std::size_t often = 4;
  std::vector<Reuse> reuses;
  // By variable: the positions in `reuses` of those since its last write.
  std::unordered_map<program::VariableId, std::vector<std::size_t>> open;
  const auto add = [&](Reuse::Use use) {
    const program::Region& region = steps[use.step].inputs[use.input];
    std::vector<std::size_t>& candidates = open[region.variable];
    const auto same = std::ranges::find_if(candidates, [&](std::size_t i) {
      return steps[reuses[i].uses[0].step].inputs[reuses[i].uses[0].input] == region;
    });
    if (same != candidates.end()) return reuses[*same].uses.push_back(use);
    candidates.push_back(reuses.size());
    const auto kind = module.variables[region.variable].kind;
    reuses.push_back({{use}, constants && kind == program::Variable::Kind::Constant});
  };
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].as<program::MatMul>() != nullptr || steps[i].as<program::Conv>() != nullptr) {
      add({i, 0});
      add({i, 1});
    }
    const std::span step(&steps[i], 1);
    forEachStep(step, [&](const program::Step& inner) {
      for (const program::Region& output : inner.outputs) open.erase(output.variable);
    });
  }
  std::erase_if(reuses, [](const Reuse& r) { return !r.constant && r.uses.size() < often; });
  return reuses;
}

}  // namespace abele::cpu
