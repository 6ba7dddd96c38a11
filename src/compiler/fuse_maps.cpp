// Producers only ever move later, to their consumer. Moving consumers earlier would undo
// recomputation, and would keep gradients alive from the forward pass on.

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <utility>

#include "compiler/accesses.hpp"
#include "compiler/map_composer.hpp"
#include "compiler/passes.hpp"

namespace abele::compiler {
namespace {

using program::Map;
using program::Region;
using program::Sequence;
using program::Step;

// Past this, a fused Map's values no longer stay in the first-level cache, and nothing is gained.
constexpr std::size_t mostNodes = 96;

bool reducesInto(const Step& step, std::size_t output) {
  return step.as<Map>()->results[output].reducer != program::Reducer::None;
}

/// Whether what `writer` writes is, for `other`, either untouched or the same point for point.
bool agreesWith(const Step& writer, const Step& other) {
  for (std::size_t i = 0; i < writer.outputs.size(); ++i) {
    const Region& output = writer.outputs[i];
    const auto clashes = [&](const Region& region) {
      return mayOverlap(output, region) && (region != output || reducesInto(writer, i));
    };
    if (std::ranges::any_of(other.inputs, clashes) || std::ranges::any_of(other.outputs, clashes)) {
      return false;
    }
  }
  return true;
}

bool canShareLoop(const Step& first, const Step& second) {
  const Map& a = *first.as<Map>();
  const Map& b = *second.as<Map>();
  return a.size() == b.size() && haveSameRows(first, second) &&
         (!a.reduces() || !b.reduces() || a.extent == b.extent) &&
         a.expression.nodes().size() + b.expression.nodes().size() <= mostNodes &&
         first.outputs.size() + second.outputs.size() <= mostNodes && agreesWith(first, second) &&
         agreesWith(second, first);
}

std::string joinNames(std::string first, const std::string& second) {
  if (first.ends_with(second)) return first;
  return second.starts_with(first) ? second : std::move(first) + ", " + second;
}

class Fuser {
 public:
  explicit Fuser(Sequence& steps) : steps_(steps), merged_(steps.size()) {}

  void run() {
    for (std::int64_t position = 0; position < std::ssize(steps_); ++position) {
      Step& step = steps_[position];
      while (const std::optional<std::int64_t> partner = findPartner(position)) {
        Step& earlier = steps_[*partner];
        accesses_.remove(earlier, *partner);
        merged_[*partner] = true;
        std::string name = joinNames(std::move(earlier.name), step.name);
        MapComposer composer(std::move(earlier));
        composer.append(step);
        step = std::move(composer).finish(std::move(name));
      }
      accesses_.add(step, position);
    }
    eraseMarked(steps_, merged_);
  }

 private:
  /// The latest Map that wrote one of this Map's inputs and can move here.
  std::optional<std::int64_t> findPartner(std::int64_t position) {
    const Step& consumer = steps_[position];
    if (consumer.as<Map>() == nullptr) return std::nullopt;
    std::set<std::int64_t, std::greater<>> producers;
    for (const Region& input : consumer.inputs) {
      const Accesses::Positions& writes = accesses_.writes(input.variable);
      if (!writes.empty()) producers.insert(*writes.rbegin());
    }
    for (const std::int64_t candidate : producers) {
      const Step& producer = steps_[candidate];
      if (producer.as<Map>() != nullptr && canShareLoop(producer, consumer) &&
          canDelay(candidate, position)) {
        return candidate;
      }
    }
    return std::nullopt;
  }

  bool canDelay(std::int64_t from, std::int64_t to) {
    const auto written = [&](const Region& region) {
      return accesses_.writtenBetween(region.variable, from, to);
    };
    const auto used = [&](const Region& region) {
      return written(region) || accesses_.readBetween(region.variable, from, to);
    };
    return std::ranges::none_of(steps_[from].inputs, written) &&
           std::ranges::none_of(steps_[from].outputs, used);
  }

  Sequence& steps_;
  std::vector<bool> merged_;
  Accesses accesses_;
};

}  // namespace

void fuseMaps(program::Module& module) {
  for (Sequence& program : module.programs) {
    forEachSequence(program, [](Sequence& sequence) { Fuser(sequence).run(); });
  }
}

}  // namespace abele::compiler
