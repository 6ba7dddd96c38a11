#include "cpu/packings.hpp"

#include <algorithm>
#include <span>

namespace abele::cpu {
namespace {

using program::Region;
using program::Step;

/// Inputs of steps that are equal regions, with no write in between.
using Reads = std::vector<const Region*>;

std::vector<Reads> readsByProducts(const program::Sequence& steps) {
  std::vector<Reads> all;
  // By variable: the positions in `all` of those since its last write.
  std::unordered_map<program::VariableId, std::vector<std::size_t>> open;
  const auto add = [&](const Region& input) {
    std::vector<std::size_t>& candidates = open[input.variable];
    const auto same =
        std::ranges::find_if(candidates, [&](std::size_t i) { return *all[i][0] == input; });
    if (same != candidates.end()) return all[*same].push_back(&input);
    candidates.push_back(all.size());
    all.push_back({&input});
  };
  for (const Step& step : steps) {
    if (step.as<program::MatMul>() != nullptr || step.as<program::Conv>() != nullptr) {
      std::ranges::for_each(step.inputs, add);
    }
    const std::span one(&step, 1);
    forEachStep(one, [&](const Step& inner) {
      for (const Region& output : inner.outputs) open.erase(output.variable);
    });
  }
  return all;
}

}  // namespace

Packing& Packings::inForm(const Shape& form, std::int64_t bytes) {
  return forms_.try_emplace(form, bytes).first->second;
}

void Packings::expire() {
  for (auto& [form, packing] : forms_) packing.expire();
}

std::int64_t Packings::bytes() const {
  std::int64_t total = 0;
  for (const auto& [form, packing] : forms_) total += packing.storage().size();
  return total;
}

std::vector<Packings*> PackingsByOperand::add(const program::Sequence& steps, std::int64_t times) {
  // Fewer uses would not repay the memory.
  constexpr std::int64_t often = 4;
  std::vector<Packings*> expiring;
  for (const Reads& reads : readsByProducts(steps)) {
    const bool isConstant = constants_ && module_.variables[reads[0]->variable].kind ==
                                              program::Variable::Kind::Constant;
    if (!isConstant && times * std::ssize(reads) < often) continue;
    Packings* shared = of(*reads[0]);
    if (shared == nullptr) shared = &all_.emplace_back();
    for (const Region* input : reads) byInput_[input] = shared;
    if (!isConstant) expiring.push_back(shared);
  }
  return expiring;
}

Packings* PackingsByOperand::of(const Region& input) const {
  const auto found = byInput_.find(&input);
  return found != byInput_.end() ? found->second : nullptr;
}

std::int64_t PackingsByOperand::bytes() const {
  std::int64_t total = 0;
  for (const Packings& packings : all_) total += packings.bytes();
  return total;
}

}  // namespace abele::cpu
