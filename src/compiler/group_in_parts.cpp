// Neighbouring steps often work on each image, row or attention head by itself. Taken through all
// of those steps a part at a time, their values stay in the cache of one core, no thread waits for
// another, and what passes between the steps needs memory for one part only.
//
// So a bias, an activation and a pool follow their convolution while its output is in cache, a norm
// or a softmax is one pass over memory, and attention for inference never holds all its scores.

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>

#include "compiler/accesses.hpp"
#include "compiler/liveness.hpp"
#include "compiler/passes.hpp"
#include "program/cost.hpp"
#include "program/parts.hpp"

namespace abele::compiler {
namespace {

using program::Cut;
using program::Region;
using program::Sequence;
using program::Step;
using program::VariableId;
using Cuts = std::vector<Cut>;

constexpr std::int64_t mostParts = 256;
constexpr std::size_t mostSteps = 1024;

bool isDiscard(const Step& step) { return step.as<program::Discard>() != nullptr; }

const Region& operandOf(const Step& step, std::size_t index) {
  return index < step.inputs.size() ? step.inputs[index] : step.outputs[index - step.inputs.size()];
}

void countUses(std::span<const Step> steps, std::unordered_map<VariableId, std::int64_t>& uses) {
  forEachRegion(steps, [&](const Region& region) { ++uses[region.variable]; });
}

/// What one part of a step touches, besides the weights that all share.
double ownBytes(const Cuts& cuts) {
  double bytes = 0;
  for (const Cut& cut : cuts) bytes += cut.isShared() ? 0 : cut.bytes;
  return bytes;
}

/// Whether a part of one touches nothing of any other part of the other.
bool areAligned(const Cut& a, const Cut& b) {
  if (a == b) return !a.isShared();
  const auto [lowestA, highestA] = boundsOf(a.first);
  const auto [lowestB, highestB] = boundsOf(b.first);
  return a.spacing() == b.spacing() &&
         std::max(highestA, highestB) - std::min(lowestA, lowestB) < a.spacing().value_or(0);
}

/// Steps in a row, and the fewest parts that suit them all. A larger number is tried only when it
/// is needed, since cutting a step is costly.
class Group {
 public:
  /// Gives no cuts if that number of parts does not suit the step.
  using Cutter = std::function<Cuts(const Step& step, std::int64_t count)>;

  explicit Group(const Cutter& cutter) : cutter_(cutter) {}

  /// Adds the step, unless no number of parts would be left.
  bool add(const Step& step) {
    if (step.outputs.empty() || members_.size() == mostSteps) return false;
    const std::int64_t before = members_.empty() ? 0 : members_.back().commonSize;
    members_.push_back({&step, meetingsOf(step), std::gcd(before, step.outputs[0].size())});
    const std::size_t last = members_.size() - 1;
    if ((last == 0 || !suits(division_, last)) && !divideFurther()) {
      members_.pop_back();
      division_.cuts.resize(last);
      return false;
    }
    for (std::size_t i = 0; i < step.inputs.size() + step.outputs.size(); ++i) {
      Uses& uses = uses_[operandOf(step, i).variable];
      (i < step.inputs.size() ? uses.reads : uses.writes).push_back({last, i});
    }
    return true;
  }

  /// Whether some step takes up what another has touched.
  bool passesValues() const {
    return std::ranges::any_of(members_, [](const Member& m) { return !m.meetings.empty(); });
  }

  /// Settles on the fewest parts that stay within these bytes, or else on the most.
  void choose(double bytes) {
    const auto isTooLarge = [&](const Cuts& cuts) { return ownBytes(cuts) > bytes; };
    while (std::ranges::any_of(division_.cuts, isTooLarge) && divideFurther()) continue;
  }
  std::int64_t count() const { return division_.count; }

  /// The variables whose every part is a run of elements of its own.
  std::set<VariableId> variablesInRuns(const program::Module& module) const {
    std::set<VariableId> found;
    for (const auto& [variable, uses] : uses_) {
      const std::int64_t size = module.variables[variable].size;
      const auto isInRuns = [&](const Use& use) {
        const Cut& cut = division_.cuts[use.step][use.operand];
        return cut.spacing().value_or(0) * count() == size &&
               boundsOf(cut.first).second < size / count();
      };
      if (std::ranges::all_of(uses.reads, isInRuns) && std::ranges::all_of(uses.writes, isInRuns)) {
        found.insert(variable);
      }
    }
    return found;
  }

 private:
  struct Use {
    std::size_t step;
    std::size_t operand;
  };
  struct Uses {
    std::vector<Use> reads;
    std::vector<Use> writes;
  };
  /// An earlier use and an operand of a new step that overlap, of which one at least is a write.
  using Meeting = std::pair<Use, std::size_t>;

  struct Member {
    const Step* step;
    std::vector<Meeting> meetings;
    /// The number of parts must divide this, to suit the members so far.
    std::int64_t commonSize;
  };

  struct Division {
    std::int64_t count = 1;
    /// By member.
    std::vector<Cuts> cuts;
  };

  std::vector<Meeting> meetingsOf(const Step& step) const {
    std::vector<Meeting> meetings;
    for (std::size_t i = 0; i < step.inputs.size() + step.outputs.size(); ++i) {
      const auto found = uses_.find(operandOf(step, i).variable);
      if (found == uses_.end()) continue;
      const auto meet = [&](const Use& use) {
        if (mayOverlap(operandOf(*members_[use.step].step, use.operand), operandOf(step, i))) {
          meetings.emplace_back(use, i);
        }
      };
      std::ranges::for_each(found->second.writes, meet);
      if (i >= step.inputs.size()) std::ranges::for_each(found->second.reads, meet);
    }
    return meetings;
  }

  /// Cuts the members from `first` on. The newest is the likeliest to fail, and so goes first.
  bool suits(Division& division, std::size_t first) const {
    division.cuts.resize(members_.size());
    const auto canCut = [&](std::size_t member) {
      Cuts& cuts = division.cuts[member];
      if (cuts.empty()) cuts = cutter_(*members_[member].step, division.count);
      return !cuts.empty();
    };
    for (std::size_t member = members_.size(); member-- > first;) {
      const auto isAligned = [&](const Meeting& meeting) {
        const auto& [earlier, operand] = meeting;
        return canCut(earlier.step) && areAligned(division.cuts[earlier.step][earlier.operand],
                                                  division.cuts[member][operand]);
      };
      if (!canCut(member) || !std::ranges::all_of(members_[member].meetings, isAligned)) {
        return false;
      }
    }
    return true;
  }

  /// Moves on to the next number of parts that suits all members, if there is one.
  bool divideFurther() {
    const std::int64_t size = members_.back().commonSize;
    for (std::int64_t next = count() + 1; next <= std::min(mostParts, size); ++next) {
      Division division{next};
      if (size % next != 0 || !suits(division, 0)) continue;
      division_ = std::move(division);
      return true;
    }
    return false;
  }

  const Cutter& cutter_;
  std::vector<Member> members_;
  Division division_;
  std::unordered_map<VariableId, Uses> uses_;
};

class Grouper {
 public:
  Grouper(program::Module& module, const Options& options)
      : module_(module), options_(options), temporary_(findTemporaries(module)) {
    for (const Sequence& steps : module.programs) countUses(steps, uses_);
  }

  void run(Sequence& steps, int threads) {
    const Group::Cutter cutter = [&](const Step& step, std::int64_t count) {
      return fittingCuts(step, count, threads);
    };
    Sequence grouped;
    for (std::span<Step> rest = steps; !rest.empty();) {
      Group group(cutter);
      std::size_t length = 0;
      for (std::size_t i = 0; i < rest.size(); ++i) {
        if (isDiscard(rest[i])) continue;
        if (!group.add(rest[i])) break;
        length = i + 1;
      }
      const std::span<Step> taken = rest.first(std::max<std::size_t>(length, 1));
      rest = rest.subspan(taken.size());
      if (group.passesValues() && isWorthThreads(taken, threads)) {
        group.choose(0.75 * cacheBytes());
        grouped.push_back(inParts(taken, group, threads));
        continue;
      }
      for (Step& step : taken) {
        const int shares = step.as<program::Parallel>() != nullptr ? step.bodies.size() : 1;
        if (!cutAllTurns(step, threads)) {
          for (Sequence& body : step.bodies) run(body, std::max(threads / shares, 1));
        }
        grouped.push_back(std::move(step));
      }
    }
    steps = std::move(grouped);
    steps.shrink_to_fit();
  }

 private:
  double cacheBytes() const { return static_cast<double>(options_.cacheBytes); }

  /// Tries to give each thread its parts of all the turns of a loop. No thread then waits for
  /// another in between, and the loop packs its weights but once, so far smaller parts are worth
  /// it.
  bool cutAllTurns(Step& loop, int threads) {
    const auto* repeat = loop.as<program::Repeat>();
    const auto isLeaf = [](const Step& step) {
      return step.bodies.empty() && !step.outputs.empty();
    };
    if (repeat == nullptr || threads == 1 || !std::ranges::all_of(loop.bodies[0], isLeaf))
      return false;
    Step tried = loop;
    turns_ = repeat->count;
    run(tried.bodies[0], threads);
    turns_ = 1;
    if (partsOfEachTurn(tried, module_.variables) == nullptr) return false;
    loop = std::move(tried);
    return true;
  }

  bool isWorthThreads(std::span<const Step> steps, int threads) const {
    double bytes = 0;
    for (const Step& step : steps) bytes += isDiscard(step) ? 0 : bytesOf(step);
    return bytes * static_cast<double>(turns_) >= cacheBytes() * threads / 2;
  }

  /// Whether a product's part has enough rows to repay going through its right operand, which must
  /// not drive all else out of the cache. With one part for each thread it is cut as it would be.
  bool isEfficient(const Step& step, std::int64_t count, bool onePerThread) const {
    const auto* conv = step.as<program::Conv>();
    if (conv == nullptr && step.as<program::MatMul>() == nullptr) return true;
    const Region& right = step.inputs[1];
    const Shape& result = step.outputs[0].shape;
    const std::int64_t rows = elementCount(result) / result.back() / count;
    const bool hasWindow = conv != nullptr && elementCount(conv->window.kernel) > 1;
    const std::int64_t matrix =
        conv != nullptr ? right.size() : right.shape.end()[-2] * result.back();
    const std::int64_t wanted = options_.partRows * (hasWindow ? 8 : 1) /
                                (!onePerThread ? 1
                                 : turns_ > 1  ? 12
                                               : 3);
    return rows >= wanted && matrix * std::int64_t{sizeof(float)} <= options_.cacheBytes;
  }

  /// Empty unless the threads share that many parts evenly, and each runs at full speed.
  Cuts efficientCuts(const Step& step, std::int64_t count, int threads) const {
    const bool isBalanced = count % threads == 0 || count >= 8 * std::int64_t{threads};
    if (!isBalanced || !isEfficient(step, count, count == threads)) return {};
    return cutsOf(step, count).value_or(Cuts());
  }

  /// The same, if those parts nearly fit the cache, or come as near to it as any.
  Cuts fittingCuts(const Step& step, std::int64_t count, int threads) const {
    const std::int64_t size = step.outputs[0].size();
    Cuts cuts = size % count == 0 ? efficientCuts(step, count, threads) : Cuts();
    if (ownBytes(cuts) <= 2 * cacheBytes()) return cuts;
    for (std::int64_t more = count + 1; more <= mostParts; ++more) {
      if (size % more == 0 && !efficientCuts(step, more, threads).empty()) return {};
    }
    return cuts;
  }

  Step inParts(std::span<Step> steps, const Group& group, int threads) const {
    program::Parts parts{group.count(), threads};
    std::unordered_map<VariableId, std::int64_t> uses;
    countUses(steps, uses);
    for (const VariableId id : group.variablesInRuns(module_)) {
      if (temporary_[id] && uses[id] == uses_.at(id)) parts.locals.push_back(id);
    }
    Step step{.operation = std::move(parts), .bodies = std::vector<Sequence>(1)};
    step.bodies[0].assign(std::move_iterator(steps.begin()), std::move_iterator(steps.end()));
    return step;
  }

  const program::Module& module_;
  const Options& options_;
  std::vector<bool> temporary_;
  /// Of the loop that is tried whole.
  std::int64_t turns_ = 1;
  std::unordered_map<VariableId, std::int64_t> uses_;
};

}  // namespace

void groupInParts(program::Module& module, const Options& options) {
  Grouper grouper(module, options);
  const int threads = std::max(options.threads / module.replicas, 1);
  for (Sequence& steps : module.programs) grouper.run(steps, threads);
}

}  // namespace abele::compiler
