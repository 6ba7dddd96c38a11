// A large Map waits for memory and not for arithmetic. So where a few operations give a value from
// what its reader loads anyway, they are faster than loading it, and it may need no memory at all.
// A batch norm's backward pass then reads its input alone, and not each value made from that.
// Of the outputs of one Map that wait for the backward pass, it keeps only those that the others
// cannot be made from: a SiLU's input, but not its sigmoid nor its result.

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
/// And than both, for a value that leaves all caches in between.
constexpr int worthAWait = 16;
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
    case Exp:
    case Sigmoid: return node.type == DataType::DOUBLE ? worthAWait + 1 : worthALoad + 1;
    default: return worthAWait + 1;
  }
}

bool reads(const Step& step, const Region& region) {
  return std::ranges::count(step.inputs, region) > 0;
}

/// A Map that loads what this one stores as that output, where this one computes it.
Step loadingOutput(Step step, std::size_t output) {
  Map& map = std::get<Map>(step.operation);
  const auto place = step.inputs.end() - (step.live ? 1 : 0);  // The count of rows comes last.
  map.expression.replaceByInput(map.results[output].node, place - step.inputs.begin());
  step.inputs.insert(place, step.outputs[output]);
  return step;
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
    return large.size() == 1 && large[0].isDense() && sizeOf(large[0].type) <= sizeOf(value.type);
  }

  Step appliedTo(const Step& reader) const {
    MapComposer both(step);
    both.append(reader);
    MapComposer result;
    result.append(std::move(both).finish({}), [&](const Region& out) { return out != value; });
    return std::move(result).finish(reader.name);
  }

  Region value;
  Step step;
  int cost = 0;
  std::vector<Region> large;
  /// Whether its large input is as the Map leaves it, and not as the Map finds it.
  bool startsFromOutput = false;
};

class Recomputer {
 public:
  Recomputer(Sequence& steps, const std::vector<bool>& temporary)
      : steps_(steps), temporary_(temporary) {
    for (std::int64_t i = 0; i < std::ssize(steps_); ++i) {
      accesses_.add(steps_[i], i);
      bytesBefore_.push_back(bytesBefore_.back() + bytesOf(steps_[i]));
    }
  }

  void run() {
    for (std::int64_t position = 0; position < std::ssize(steps_); ++position) {
      const Step& step = steps_[position];
      if (step.as<Map>() == nullptr) continue;
      for (const Region& output : step.outputs) {
        if (!isReadByLaterMap(output, position)) continue;
        consider({step, output}, position);
        for (std::size_t i = 0; i < step.outputs.size(); ++i)
          considerFromOutput(i, output, position);
      }
    }
  }

 private:
  bool isReadByLaterMap(const Region& value, std::int64_t position) {
    const auto isLaterMap = [&](std::int64_t reader) {
      return reader > position && steps_[reader].as<Map>() != nullptr;
    };
    return accesses_.writes(value.variable).size() == 1 &&
           std::ranges::any_of(accesses_.reads(value.variable), isLaterMap);
  }

  /// Whether it takes much memory, and has left all caches by its last read.
  bool waitsLong(const Region& value, std::int64_t position) {
    constexpr double muchMemory = 64 << 10;
    constexpr double allCaches = 32 << 20;
    const Accesses::Positions& readers = accesses_.reads(value.variable);
    return !readers.empty() && bytesOf(value) >= muchMemory &&
           bytesBefore_[*readers.rbegin()] - bytesBefore_[position] > allCaches;
  }

  void consider(const Recipe& recipe, std::int64_t position) {
    if (recipe.cost > worthALoad || recipe.step.as<Map>()->reduces()) return;
    const Accesses::Positions readers = accesses_.reads(recipe.value.variable);
    const auto canUse = [&](std::int64_t reader) { return canApply(recipe, position, reader); };
    const bool savesStore = recipe.cost <= worthAStore && recipe.isFairSwap() &&
                            temporary_[recipe.value.variable] &&
                            std::ranges::all_of(readers, canUse);
    for (const std::int64_t reader : readers) {
      const auto isLoaded = [&](const Region& input) { return reads(steps_[reader], input); };
      const bool savesLoad = !recipe.large.empty() && std::ranges::all_of(recipe.large, isLoaded);
      if (savesStore || (savesLoad && canUse(reader))) apply(recipe, reader);
    }
  }

  /// Makes all readers compute the value from another output of its Map, if both wait long.
  void considerFromOutput(std::size_t output, const Region& value, std::int64_t position) {
    const Step& producer = steps_[position];
    const Region& source = producer.outputs[output];
    if (source == value || producer.as<Map>()->results[output].reducer != program::Reducer::None ||
        reads(producer, source) || !temporary_[value.variable] || !waitsLong(value, position) ||
        !waitsLong(source, position)) {
      return;
    }
    Recipe recipe(loadingOutput(producer, output), value);
    recipe.startsFromOutput = true;
    const Accesses::Positions readers = accesses_.reads(value.variable);
    if (recipe.large != std::vector{source} || recipe.step.as<Map>()->reduces()) return;
    const auto gains = [&](std::int64_t reader) {
      return canApply(recipe, position, reader) &&
             (recipe.isFairSwap() || reads(steps_[reader], source));
    };
    if (recipe.cost * std::ssize(readers) <= worthAWait && std::ranges::all_of(readers, gains)) {
      for (const std::int64_t reader : readers) apply(recipe, reader);
    }
  }

  void apply(const Recipe& recipe, std::int64_t reader) {
    accesses_.remove(steps_[reader], reader);
    steps_[reader] = recipe.appliedTo(steps_[reader]);
    accesses_.add(steps_[reader], reader);
  }

  /// The reader takes the value point for point, and up to it nothing writes what that comes from.
  bool canApply(const Recipe& recipe, std::int64_t position, std::int64_t reader) {
    const Map* map = steps_[reader].as<Map>();
    return reader > position && map != nullptr && reads(steps_[reader], recipe.value) &&
           haveSameRows(recipe.step, steps_[reader]) &&
           map->expression.nodes().size() + recipe.cost <= mostRecomputedNodes &&
           std::ranges::none_of(recipe.step.inputs, [&](const Region& input) {
             const bool isOutput = recipe.startsFromOutput && input == recipe.large[0];
             return accesses_.writtenBetween(input.variable, position - (isOutput ? 0 : 1),
                                             reader + 1);
           });
  }

  Sequence& steps_;
  const std::vector<bool>& temporary_;
  Accesses accesses_;
  /// By position: what the earlier steps read and write.
  std::vector<double> bytesBefore_{0};
};

}  // namespace

void recomputeCheapValues(program::Module& module) {
  const std::vector<bool> temporary = findTemporaries(module);
  for (Sequence& program : module.programs) {
    forEachSequence(program, [&](Sequence& steps) { Recomputer(steps, temporary).run(); });
  }
}

}  // namespace abele::compiler
