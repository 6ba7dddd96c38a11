#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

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
using Space = Placement::Space;

constexpr std::int64_t alignment = 64;

std::int64_t footprint(const Variable& variable) {
  return roundUp(std::max<std::int64_t>(variable.byteSize(), 1), alignment);
}

/// Hands out byte ranges by best fit, and merges those that come back.
class Arena {
 public:
  std::int64_t allocate(std::int64_t bytes) {
    if (const auto fit = bySize_.lower_bound({bytes, 0}); fit != bySize_.end()) {
      const auto [size, offset] = *fit;
      unlist(offset);
      if (size > bytes) list(offset + bytes, size - bytes);
      return offset;
    }
    std::int64_t offset = end_;
    if (const std::optional<std::int64_t> gap = gapEndingAt(end_)) {
      offset = *gap;
      unlist(offset);
    }
    end_ = offset + bytes;
    return offset;
  }

  void release(std::int64_t offset, std::int64_t bytes) {
    if (byOffset_.contains(offset + bytes)) bytes += unlist(offset + bytes);
    if (const std::optional<std::int64_t> gap = gapEndingAt(offset)) {
      offset = *gap;
      bytes += unlist(offset);
    }
    list(offset, bytes);
  }

  std::int64_t size() const { return end_; }

 private:
  std::optional<std::int64_t> gapEndingAt(std::int64_t end) const {
    const auto after = byOffset_.lower_bound(end);
    if (after == byOffset_.begin()) return std::nullopt;
    const auto [offset, size] = *std::prev(after);
    return offset + size == end ? std::optional(offset) : std::nullopt;
  }

  void list(std::int64_t offset, std::int64_t size) {
    byOffset_.emplace(offset, size);
    bySize_.emplace(size, offset);
  }

  std::int64_t unlist(std::int64_t offset) {
    const std::int64_t size = byOffset_.extract(offset).mapped();
    bySize_.erase({size, offset});
    return size;
  }

  std::map<std::int64_t, std::int64_t> byOffset_;
  std::set<std::pair<std::int64_t, std::int64_t>> bySize_;
  std::int64_t end_ = 0;
};

/// All programs laid end to end, with each variable's first and last moment.
class Timeline {
 public:
  struct Life {
    std::int64_t first = -1;
    std::int64_t last = -1;
  };

  explicit Timeline(const Module& module) : lives(module.variables.size()), module_(module) {
    for (const Sequence& sequence : module.programs) walk(sequence);
  }

  /// The step of each moment. A control step has one before its bodies and one after.
  std::vector<const Step*> moments;
  std::vector<Life> lives;

 private:
  void walk(const Sequence& sequence) {
    for (const Step& step : sequence) {
      mark(step);
      if (step.bodies.empty()) continue;
      const VariableSet held = heldThroughout(step);
      for (const VariableId variable : held) touch(variable);
      for (const Sequence& body : step.bodies) walk(body);
      mark(step);
      for (const VariableId variable : held) touch(variable);
    }
  }

  /// What a loop carries to its next turn. A While also leaves after its condition, so what that
  /// does not overwrite must survive it, although the body comes later on this line.
  VariableSet heldThroughout(const Step& step) const {
    VariableSet held = loopCarried(step, module_);
    if (step.as<program::While>() == nullptr) return held;
    forEachStep(step.bodies[1], [&](const Step& inner) {
      for (const Region& output : inner.outputs) {
        if (lives[output.variable].first >= 0) held.insert(output.variable);
      }
    });
    return held;
  }

  void mark(const Step& step) {
    moments.push_back(&step);
    for (const Region& input : step.inputs) touch(input.variable);
    for (const Region& output : step.outputs) touch(output.variable);
  }

  void touch(VariableId variable) {
    Life& life = lives[variable];
    life.last = std::ssize(moments) - 1;
    if (life.first < 0) life.first = life.last;
  }

  const Module& module_;
};

/// Whether a Map can write `heir` over `donor` as it goes.
bool canOverwrite(const Step& step, VariableId donor, VariableId heir, const Module& module) {
  const program::Map* map = step.as<program::Map>();
  const Variable& from = module.variables[donor];
  const Variable& to = module.variables[heir];
  if (map == nullptr || from.size != map->size() || to.size != from.size ||
      sizeOf(to.type) != sizeOf(from.type)) {
    return false;
  }
  const auto readsInOrder = [&](const Region& in) {
    return in.variable != heir && (in.variable != donor || in.isDense());
  };
  const auto writesInOrder = [&](const Region& out) {
    return out.variable != donor &&
           (out.variable != heir || (out.isDense() && out.size() == to.size));
  };
  return std::ranges::all_of(step.inputs, readsInOrder) &&
         std::ranges::all_of(step.outputs, writesInOrder);
}

void placeInArena(const Module& module, const Timeline& timeline, MemoryPlan& plan) {
  std::vector<std::vector<VariableId>> births(timeline.moments.size());
  std::vector<std::vector<VariableId>> deaths(timeline.moments.size());
  for (VariableId id = 0; id < std::ssize(module.variables); ++id) {
    if (plan.placements[id].space != Space::Arena) continue;
    births[timeline.lives[id].first].push_back(id);
    deaths[timeline.lives[id].last].push_back(id);
  }

  Arena arena;
  for (std::size_t now = 0; now < timeline.moments.size(); ++now) {
    for (const VariableId born : births[now]) {
      const auto donor = std::ranges::find_if(deaths[now], [&](VariableId dying) {
        return canOverwrite(*timeline.moments[now], dying, born, module);
      });
      if (donor == deaths[now].end()) {
        plan.placements[born].offset = arena.allocate(footprint(module.variables[born]));
      } else {
        plan.placements[born].offset = plan.placements[*donor].offset;
        deaths[now].erase(donor);
      }
    }
    for (const VariableId dead : deaths[now]) {
      arena.release(plan.placements[dead].offset, footprint(module.variables[dead]));
    }
  }
  plan.arenaBytes = arena.size();
}

}  // namespace

MemoryPlan planMemory(const Module& module, bool share) {
  const Timeline timeline(module);
  const std::vector<bool> temporary = findTemporaries(module);
  MemoryPlan plan{.placements = std::vector<Placement>(module.variables.size())};
  for (std::size_t id = 0; id < module.variables.size(); ++id) {
    const Variable& variable = module.variables[id];
    const bool used = timeline.lives[id].first >= 0 || variable.hostVisible;
    if (!used || variable.kind == Variable::Kind::Index) continue;
    if (variable.kind != Variable::Kind::Ordinary) {
      plan.placements[id] = {Space::Data};
    } else if (share && temporary[id]) {
      plan.placements[id] = {Space::Arena};
    } else {
      plan.placements[id] = {Space::Persistent, plan.persistentBytes};
      plan.persistentBytes += footprint(variable);
    }
  }
  placeInArena(module, timeline, plan);
  return plan;
}

}  // namespace abele::compiler
