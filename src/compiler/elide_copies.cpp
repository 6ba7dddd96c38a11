// Only dense copies are elided. Every other step then keeps its strides, and with them its kernel
// and its order of summation. A strided copy beside a Map is fused instead.

#include <algorithm>
#include <span>
#include <unordered_set>
#include <utility>

#include "compiler/accesses.hpp"
#include "compiler/liveness.hpp"
#include "compiler/passes.hpp"

namespace abele::compiler {
namespace {

using program::Module;
using program::Region;
using program::Sequence;
using program::Step;
using program::Variable;
using program::VariableId;

template <class Steps, class Visit>
void forEachRegion(Steps& steps, const Visit& visit) {
  forEachStep(steps, [&](auto& step) {
    for (auto& region : step.inputs) visit(region);
    for (auto& region : step.outputs) visit(region);
  });
}

std::vector<std::int64_t> countUses(const Module& module) {
  std::vector<std::int64_t> uses(module.variables.size());
  for (const Sequence& sequence : module.programs) {
    forEachRegion(sequence, [&](const Region& region) { ++uses[region.variable]; });
  }
  return uses;
}

class Elider {
 public:
  Elider(const Module& module, const std::vector<bool>& temporary, std::vector<std::int64_t>& uses,
         Sequence& steps)
      : module_(module), temporary_(temporary), uses_(uses), steps_(steps) {
    for (std::int64_t i = 0; i < std::ssize(steps_); ++i) accesses_.add(steps_[i], i);
    forEachRegion(steps_, [&](Region& region) { usesHere_[region.variable].insert(&region); });
  }

  void run() {
    std::vector<bool> elided(steps_.size());
    for (std::int64_t i = 0; i < std::ssize(steps_); ++i) {
      if (isCopy(steps_[i])) elided[i] = tryElide(i);
    }
    eraseMarked(steps_, elided);
  }

 private:
  bool tryElide(std::int64_t copy) {
    const Region source = steps_[copy].inputs[0];
    const Region destination = steps_[copy].outputs[0];
    if (source.variable == destination.variable || !source.isDense() || !destination.isDense() ||
        module_.variables[source.variable].kind == Variable::Kind::Index) {
      return false;
    }
    if (isLocal(destination) && canReadSource(source.variable, destination.variable, copy)) {
      replace(destination.variable, source, copy);
      return true;
    }
    if (isLocal(source) && canWriteDestination(source.variable, destination.variable, copy)) {
      replace(source.variable, destination, copy);
      return true;
    }
    return false;
  }

  /// Whether the region is a whole temporary that only this sequence uses.
  bool isLocal(const Region& region) {
    const VariableId id = region.variable;
    return temporary_[id] && uses_[id] == std::ssize(usesHere_[id]) &&
           isWhole(region, module_.variables[id]);
  }

  /// The copy is the destination's only write, and the source stays as it is until the last read.
  bool canReadSource(VariableId source, VariableId destination, std::int64_t copy) {
    const Accesses::Positions& reads = accesses_.reads(destination);
    return accesses_.writes(destination).size() == 1 && !reads.empty() && *reads.begin() > copy &&
           !accesses_.writtenBetween(source, copy, *reads.rbegin() + 1);
  }

  /// The source's life ends at the copy, and nothing uses the destination during it.
  bool canWriteDestination(VariableId source, VariableId destination, std::int64_t copy) {
    const Accesses::Positions& reads = accesses_.reads(source);
    const Accesses::Positions& writes = accesses_.writes(source);
    if (writes.empty() || *reads.rbegin() != copy || *writes.rbegin() > copy) return false;
    // A Discard would then cover only a part of the destination.
    const auto discards = [&](std::int64_t position) { return holdsDiscard(steps_[position]); };
    const std::int64_t birth = *writes.begin();
    return std::ranges::none_of(writes, discards) &&
           !accesses_.readBetween(destination, birth - 1, copy) &&
           !accesses_.writtenBetween(destination, birth - 1, copy);
  }

  static bool holdsDiscard(const Step& step) {
    bool found = false;
    const std::span steps(&step, 1);
    forEachStep(steps,
                [&](const Step& s) { found = found || s.as<program::Discard>() != nullptr; });
    return found;
  }

  /// Makes every use of the variable a use of `home`, and forgets the copy.
  void replace(VariableId variable, const Region& home, std::int64_t copy) {
    accesses_.remove(steps_[copy], copy);
    accesses_.rename(variable, home.variable);
    const std::span elided(&steps_[copy], 1);
    forEachRegion(elided, [&](Region& region) {
      usesHere_[region.variable].erase(&region);
      --uses_[region.variable];
    });
    // Only its own regions are visited, since a step of vertices may have very many others.
    for (Region* region : std::exchange(usesHere_[variable], {})) {
      region->variable = home.variable;
      region->offset += home.offset;
      usesHere_[home.variable].insert(region);
      ++uses_[home.variable];
    }
  }

  const Module& module_;
  const std::vector<bool>& temporary_;
  std::vector<std::int64_t>& uses_;
  Sequence& steps_;
  std::unordered_map<VariableId, std::unordered_set<Region*>> usesHere_;
  Accesses accesses_;
};

}  // namespace

void elideCopies(Module& module) {
  const std::vector<bool> temporary = findTemporaries(module);
  std::vector<std::int64_t> uses = countUses(module);
  for (Sequence& program : module.programs) {
    forEachSequence(program,
                    [&](Sequence& steps) { Elider(module, temporary, uses, steps).run(); });
  }
}

}  // namespace abele::compiler
