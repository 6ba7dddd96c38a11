#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "compiler/liveness.hpp"
#include "compiler/passes.hpp"
#include "core/limits.hpp"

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

std::int64_t footprint(std::int64_t bytes) {
  return roundUp(std::max<std::int64_t>(bytes, 1), alignment);
}

/// Hands out byte ranges by best fit, and merges those that come back.
class Arena {
 public:
  std::int64_t allocate(std::int64_t bytes) {
    used_ += bytes;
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
    used_ -= bytes;
    if (byOffset_.contains(offset + bytes)) bytes += unlist(offset + bytes);
    if (const std::optional<std::int64_t> gap = gapEndingAt(offset)) {
      offset = *gap;
      bytes += unlist(offset);
    }
    list(offset, bytes);
  }

  std::int64_t size() const { return end_; }
  std::int64_t used() const { return used_; }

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
  std::int64_t used_ = 0;
};

/// All programs laid end to end, with each variable's first and last moment.
class Timeline {
 public:
  struct Life {
    std::int64_t first = -1;
    std::int64_t last = -1;
  };

  /// Moments that come one after another: the module's own, or those of one body of a Parallel or
  /// of a Parts step.
  struct Strand {
    std::size_t parent = 0;
    /// That step's two moments.
    Life life;
    std::vector<std::int64_t> moments;
    /// For a Parts step: only its locals live within the strand.
    const program::Parts* parts = nullptr;

    int lanes() const { return parts != nullptr ? parts->lanes : 1; }
  };

  struct Moment {
    const Step* step;
    std::size_t strand;
    /// Whether it is the one after a control step's bodies.
    bool closes = false;
  };

  explicit Timeline(const Module& module) : lives(module.variables.size()), module_(module) {
    for (const Sequence& sequence : module.programs) walk(sequence, 0);
    for (Life& life : lives) {
      if (life.first >= 0) widenToOneStrand(life);
    }
  }

  /// A control step has one moment before its bodies and one after.
  std::vector<Moment> moments;
  /// Each comes after its parent.
  std::vector<Strand> strands{1};
  /// By variable. Both ends of a life are in one strand.
  std::vector<Life> lives;

 private:
  void walk(const Sequence& sequence, std::size_t strand) {
    for (const Step& step : sequence) {
      mark(step, strand);
      if (step.bodies.empty()) continue;
      const VariableSet held = heldThroughout(step);
      for (const VariableId variable : held) touch(variable);
      if (step.as<program::Parallel>() != nullptr || step.as<program::Parts>() != nullptr) {
        fork(step, strand);
      } else {
        for (const Sequence& body : step.bodies) walk(body, strand);
      }
      mark(step, strand);
      moments.back().closes = true;
      for (const VariableId variable : held) touch(variable);
    }
  }

  void fork(const Step& step, std::size_t parent) {
    const std::size_t first = strands.size();
    strands.resize(first + step.bodies.size(),
                   {parent, {.first = std::ssize(moments) - 1}, {}, step.as<program::Parts>()});
    for (std::size_t i = 0; i < step.bodies.size(); ++i) walk(step.bodies[i], first + i);
    for (std::size_t i = 0; i < step.bodies.size(); ++i) {
      strands[first + i].life.last = std::ssize(moments);
    }
  }

  /// What enters or leaves a body lives for all of the Parallel, as the others may be at any point.
  void widenToOneStrand(Life& life) const {
    while (moments[life.first].strand != moments[life.last].strand) {
      const std::size_t birthplace = moments[life.first].strand;
      const std::size_t deathplace = moments[life.last].strand;
      if (birthplace > deathplace) {
        life.first = strands[birthplace].life.first;
      } else {
        life.last = strands[deathplace].life.last;
      }
    }
  }

  /// What a loop carries to its next turn. A While also leaves after its condition, so what that
  /// does not overwrite must survive it, although the body comes later on this line.
  VariableSet heldThroughout(const Step& step) const {
    if (const auto* parts = step.as<program::Parts>()) return allButLocals(step, *parts);
    VariableSet held = loopCarried(step, module_);
    if (step.as<program::While>() == nullptr) return held;
    forEachStep(step.bodies[1], [&](const Step& inner) {
      for (const Region& output : inner.outputs) {
        if (lives[output.variable].first >= 0) held.insert(output.variable);
      }
    });
    return held;
  }

  static VariableSet allButLocals(const Step& step, const program::Parts& parts) {
    VariableSet used;
    for (const Step& inner : step.bodies[0]) {
      for (const Region& input : inner.inputs) used.insert(input.variable);
      for (const Region& output : inner.outputs) used.insert(output.variable);
    }
    for (const VariableId local : parts.locals) used.erase(local);
    return used;
  }

  void mark(const Step& step, std::size_t strand) {
    strands[strand].moments.push_back(std::ssize(moments));
    moments.push_back({&step, strand});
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

/// Gives each strand an arena of its own, which is one block in its parent's.
class Placer {
 public:
  Placer(const Module& module, const Timeline& timeline, MemoryLayout& plan)
      : module_(module),
        timeline_(timeline),
        plan_(plan),
        events_(timeline.moments.size()),
        blocks_(timeline.strands.size()) {}

  void run() {
    std::vector<VariableId> temporaries;
    for (VariableId id = 0; id < std::ssize(module_.variables); ++id) {
      if (plan_.placements[id].space != Space::Arena) continue;
      temporaries.push_back(id);
      events_[timeline_.lives[id].first].births.push_back(id);
      events_[timeline_.lives[id].last].deaths.push_back(id);
    }
    for (std::size_t strand = blocks_.size() - 1; strand > 0; --strand) {
      blocks_[strand].bytes = timeline_.strands[strand].lanes() * place(timeline_.strands[strand]);
      if (blocks_[strand].bytes == 0) continue;
      events_[timeline_.strands[strand].life.first].forks.push_back(strand);
      events_[timeline_.strands[strand].life.last].joins.push_back(strand);
    }
    plan_.arenaBytes = place(timeline_.strands[0]);

    for (std::size_t strand = 1; strand < blocks_.size(); ++strand) {
      blocks_[strand].offset += blocks_[timeline_.strands[strand].parent].offset;
    }
    for (const VariableId id : temporaries) {
      const std::size_t strand = strandOf(id);
      offsetOf(id) += blocks_[strand].offset;
      plan_.placements[id].laneBytes = blocks_[strand].bytes / timeline_.strands[strand].lanes();
    }
    recordLiveBytes();
  }

 private:
  struct Events {
    std::vector<VariableId> births;
    std::vector<VariableId> deaths;
    std::vector<std::size_t> forks;
    std::vector<std::size_t> joins;
    std::int64_t used = 0;
  };

  struct Block {
    std::int64_t offset = 0;
    std::int64_t bytes = 0;
  };

  /// Gives offsets from the start of the strand's arena, and returns its size.
  std::int64_t place(const Timeline::Strand& strand) {
    Arena arena;
    for (const std::int64_t now : strand.moments) {
      auto& [births, deaths, forks, joins, used] = events_[now];
      for (const VariableId born : births) {
        const auto donor = std::ranges::find_if(deaths, [&](VariableId dying) {
          return canOverwrite(*timeline_.moments[now].step, dying, born, module_);
        });
        if (donor == deaths.end()) {
          offsetOf(born) = arena.allocate(footprintOf(born));
        } else {
          offsetOf(born) = offsetOf(*donor);
          deaths.erase(donor);
        }
      }
      for (const std::size_t i : forks) blocks_[i].offset = arena.allocate(blocks_[i].bytes);
      used = arena.used();
      for (const std::size_t i : joins) arena.release(blocks_[i].offset, blocks_[i].bytes);
      for (const VariableId dead : deaths) {
        arena.release(offsetOf(dead), footprintOf(dead));
      }
    }
    return arena.size();
  }

  /// The bodies of a Parallel hold their blocks throughout.
  void recordLiveBytes() {
    std::int64_t used = 0;
    for (std::size_t now = 0; now < events_.size(); ++now) {
      if (timeline_.moments[now].strand == 0) used = events_[now].used;
      if (!timeline_.moments[now].closes) plan_.liveBytes.push_back(used);
    }
  }

  std::size_t strandOf(VariableId id) const {
    return timeline_.moments[timeline_.lives[id].first].strand;
  }

  std::int64_t footprintOf(VariableId id) const {
    const program::Parts* parts = timeline_.strands[strandOf(id)].parts;
    return footprint(module_.variables[id].byteSize() / (parts != nullptr ? parts->count : 1));
  }

  std::int64_t& offsetOf(VariableId id) { return plan_.placements[id].offset; }

  const Module& module_;
  const Timeline& timeline_;
  MemoryLayout& plan_;
  /// By moment.
  std::vector<Events> events_;
  /// By strand.
  std::vector<Block> blocks_;
};

}  // namespace

MemoryLayout planMemory(const Module& module, bool share) {
  double bytes = 0;
  for (const Variable& variable : module.variables) {
    if (variable.kind == Variable::Kind::Ordinary)
      bytes += static_cast<double>(variable.byteSize());
  }
  // Past this, offsets could overflow.
  if (bytes > 0x1p60) requireMemory(bytes, "the sum of the program's variables");

  const Timeline timeline(module);
  const std::vector<bool> temporary = findTemporaries(module);
  MemoryLayout plan{.placements = std::vector<Placement>(module.variables.size())};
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
      plan.persistentBytes += footprint(variable.byteSize());
    }
  }
  Placer(module, timeline, plan).run();
  return plan;
}

}  // namespace abele::compiler
