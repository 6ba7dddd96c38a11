// A large Map waits for memory and not for arithmetic. So where a few operations give a value from
// what its reader loads anyway, they are faster than loading it, and it may need no memory at all.
// A batch norm's backward pass then reads its input alone, and not each value made from that.

#include <algorithm>
#include <iterator>
#include <utility>

#include "compiler/accesses.hpp"
#include "compiler/liveness.hpp"
#include "compiler/map_composer.hpp"
#include "compiler/passes.hpp"
#include "program/cost.hpp"

namespace abele::compiler {
namespace {

using program::Map;
using program::Opcode;
using program::Region;
using program::Sequence;
using program::Step;

// How many operations are cheaper than a load, and than a store.
constexpr int worthALoad = 12;
constexpr int worthAStore = 4;
constexpr std::size_t mostRecomputedNodes = 128;

int costOf(const program::Expression::Node& node) {
  using enum Opcode;
  switch (node.opcode) {
    case Input:
    case Constant: return 0;
    case Cast:
    case Abs:
    case Negate:
    case Add:
    case Subtract:
    case Multiply:
    case Min:
    case Max:
    case Equal:
    case NotEqual:
    case Less:
    case LessEqual:
    case Not:
    case And:
    case Or:
    case Select: return 1;
    default: return worthALoad + 1;
  }
}

bool reads(const Step& step, const Region& region) {
  return std::ranges::count(step.inputs, region) > 0;
}

/// How a Map makes one of its outputs.
struct Recipe {
  Recipe(const Step& producer, const Region& output) : value(output) {
    MapComposer composer;
    composer.append(producer, [&](const Region& region) { return region == output; });
    step = std::move(composer).finish({});
    for (const auto& node : step.as<Map>()->expression.nodes()) cost += costOf(node);
    std::ranges::copy_if(step.inputs, std::back_inserter(large), [&](const Region& input) {
      return bytesOf(input) > bytesOf(output) / 16;
    });
  }

  /// Whether loading its one large input costs no more than loading the value.
  bool isFairSwap() const {
    return cost <= worthAStore && large.size() == 1 && large[0].isDense() &&
           sizeOf(large[0].type) <= sizeOf(value.type);
  }

  Step appliedTo(const Step& reader) const {
    MapComposer both;
    both.append(step);
    both.append(reader);
    MapComposer result;
    result.append(std::move(both).finish({}), [&](const Region& out) { return out != value; });
    return std::move(result).finish(reader.name);
  }

  Region value;
  Step step;
  int cost = 0;
  std::vector<Region> large;
};

class Recomputer {
 public:
  Recomputer(Sequence& steps, const std::vector<bool>& temporary)
      : steps_(steps), temporary_(temporary) {
    for (std::int64_t i = 0; i < std::ssize(steps_); ++i) accesses_.add(steps_[i], i);
  }

  void run() {
    for (std::int64_t position = 0; position < std::ssize(steps_); ++position) {
      const Step& step = steps_[position];
      if (step.as<Map>() == nullptr) continue;
      for (const Region& output : step.outputs) {
        if (accesses_.writes(output.variable).size() == 1) consider({step, output}, position);
      }
    }
  }

 private:
  void consider(const Recipe& recipe, std::int64_t position) {
    if (recipe.cost > worthALoad || recipe.step.as<Map>()->reduces()) return;
    const Accesses::Positions readers = accesses_.reads(recipe.value.variable);
    const auto canUse = [&](std::int64_t reader) { return canApply(recipe, position, reader); };
    const bool savesStore = recipe.isFairSwap() && temporary_[recipe.value.variable] &&
                            std::ranges::all_of(readers, canUse);
    for (const std::int64_t reader : readers) {
      const auto isLoaded = [&](const Region& input) { return reads(steps_[reader], input); };
      const bool savesLoad = !recipe.large.empty() && std::ranges::all_of(recipe.large, isLoaded);
      if (!savesStore && !(savesLoad && canUse(reader))) continue;
      accesses_.remove(steps_[reader], reader);
      steps_[reader] = recipe.appliedTo(steps_[reader]);
      accesses_.add(steps_[reader], reader);
    }
  }

  /// The reader takes the value point for point, and up to it nothing writes what that comes from.
  bool canApply(const Recipe& recipe, std::int64_t position, std::int64_t reader) {
    const Map* map = steps_[reader].as<Map>();
    return reader > position && map != nullptr && reads(steps_[reader], recipe.value) &&
           map->expression.nodes().size() + recipe.cost <= mostRecomputedNodes &&
           std::ranges::none_of(recipe.step.inputs, [&](const Region& input) {
             return accesses_.writtenBetween(input.variable, position - 1, reader + 1);
           });
  }

  Sequence& steps_;
  const std::vector<bool>& temporary_;
  Accesses accesses_;
};

}  // namespace

void recomputeCheapValues(program::Module& module) {
  const std::vector<bool> temporary = findTemporaries(module);
  for (Sequence& program : module.programs) {
    forEachSequence(program, [&](Sequence& steps) { Recomputer(steps, temporary).run(); });
  }
}

}  // namespace abele::compiler
