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
      : module_(module), temporary_(temporary), uses_(uses), steps_(steps), elided_(steps.size()) {
    // Only the two sides of a copy are ever asked about.
    for (const Step& step : steps_) {
      if (!isCopy(step)) continue;
      usesHere_.try_emplace(step.inputs[0].variable);
      usesHere_.try_emplace(step.outputs[0].variable);
    }
    for (std::int64_t i = 0; i < std::ssize(steps_); ++i) {
      bool matters = false;
      const std::span step(&steps_[i], 1);
      forEachRegion(step, [&](Region& region) {
        if (!usesHere_.contains(region.variable)) return;
        usesHere_[region.variable].insert(&region);
        matters = true;
      });
      if (matters) accesses_.add(steps_[i], i);
    }
  }

  void run() {
    for (std::int64_t i = 0; i < std::ssize(steps_); ++i) {
      if (isCopy(steps_[i])) tryElide(i);
    }
    eraseMarked(steps_, elided_);
  }

 private:
  void tryElide(std::int64_t copy) {
    const Region source = steps_[copy].inputs[0];
    const Region destination = steps_[copy].outputs[0];
    if (source.variable == destination.variable || !source.isDense() || !destination.isDense() ||
        module_.variables[source.variable].kind == Variable::Kind::Index) {
      return;
    }
    if (isLocal(destination) && canReadSource(source.variable, destination.variable, copy)) {
      elide(copy);
      replace(destination.variable, source);
    } else if (isLocal(source) && canWriteDestination(source, destination, copy)) {
      elide(copy);
      if (const std::int64_t birth = *accesses_.writes(source.variable).begin();
          copies(birth, destination, source)) {
        elide(birth);
      }
      replace(source.variable, destination);
    }
  }

  bool copies(std::int64_t position, const Region& from, const Region& to) const {
    const Step& step = steps_[position];
    return isCopy(step) && step.inputs[0] == from && step.outputs[0] == to;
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

  /// The source's life ends at the copy, and nothing uses the destination during it. It may begin
  /// as a copy of the destination, as when a loop scatters into what it carries.
  bool canWriteDestination(const Region& source, const Region& destination, std::int64_t copy) {
    const Accesses::Positions& reads = accesses_.reads(source.variable);
    const Accesses::Positions& writes = accesses_.writes(source.variable);
    if (writes.empty() || *reads.rbegin() != copy || *writes.rbegin() > copy) return false;
    // A Discard would then cover only a part of the destination.
    const auto discards = [&](std::int64_t position) { return holdsDiscard(steps_[position]); };
    const std::int64_t birth = *writes.begin();
    const std::int64_t lastUse = copies(birth, destination, source) ? birth : birth - 1;
    return std::ranges::none_of(writes, discards) &&
           !accesses_.readBetween(destination.variable, lastUse, copy) &&
           !accesses_.writtenBetween(destination.variable, lastUse, copy);
  }

  static bool holdsDiscard(const Step& step) {
    bool found = false;
    const std::span steps(&step, 1);
    forEachStep(steps,
                [&](const Step& s) { found = found || s.as<program::Discard>() != nullptr; });
    return found;
  }

  void elide(std::int64_t copy) {
    elided_[copy] = true;
    accesses_.remove(steps_[copy], copy);
    const std::span elided(&steps_[copy], 1);
    forEachRegion(elided, [&](Region& region) {
      usesHere_[region.variable].erase(&region);
      --uses_[region.variable];
    });
  }

  /// Makes every use of the variable a use of `home`.
  void replace(VariableId variable, const Region& home) {
    accesses_.rename(variable, home.variable);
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
  std::vector<bool> elided_;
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
