// Neighbouring steps often work on each image, row or attention head by itself. Taken through all
// of those steps a part at a time, their values stay in the cache of one core, no thread waits for
// another, and what passes between the steps needs memory for one part only.
//
// So a bias, an activation and a pool follow their convolution while its output is in cache, a norm
// or a softmax is one pass over memory, and attention for inference never holds all its scores.

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <unordered_map>
#include <utility>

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
  forEachStep(steps, [&](const Step& step) {
    for (const Region& input : step.inputs) ++uses[input.variable];
    for (const Region& output : step.outputs) ++uses[output.variable];
  });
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

/// Steps in a row, and the numbers of parts that suit them all.
class Group {
 public:
  /// For each number of parts, the cuts of a step.
  using Choices = std::map<std::int64_t, Cuts>;

  /// Adds the step, unless no number of parts would be left.
  bool add(const Step& step, Choices offered) {
    const std::vector<Meeting> meetings = meetingsOf(step);
    std::erase_if(offered, [&](const auto& choice) {
      const auto known = cuts_.find(choice.first);
      if (known == cuts_.end()) return !steps_.empty();
      return !std::ranges::all_of(meetings, [&](const Meeting& meeting) {
        const auto& [earlier, operand] = meeting;
        return areAligned(known->second[earlier.step][earlier.operand], choice.second[operand]);
      });
    });
    if (offered.empty() || steps_.size() == mostSteps) return false;

    std::erase_if(cuts_, [&](const auto& choice) { return !offered.contains(choice.first); });
    for (auto& [count, cuts] : offered) cuts_[count].push_back(std::move(cuts));
    for (std::size_t i = 0; i < step.inputs.size() + step.outputs.size(); ++i) {
      uses_[operandOf(step, i).variable].push_back({steps_.size(), i});
    }
    steps_.push_back(&step);
    passesValues_ = passesValues_ || !meetings.empty();
    return true;
  }

  /// Whether some step takes up what another has touched.
  bool passesValues() const { return passesValues_; }

  /// Settles on the fewest parts that stay within these bytes, or else on the most.
  void choose(double bytes) {
    const auto isTooLarge = [&](const Cuts& cuts) { return ownBytes(cuts) > bytes; };
    while (cuts_.size() > 1 && std::ranges::any_of(cuts_.begin()->second, isTooLarge)) {
      cuts_.erase(cuts_.begin());
    }
  }
  std::int64_t count() const { return cuts_.begin()->first; }

  /// The variables whose every part is a run of elements of its own.
  std::set<VariableId> variablesInRuns(const program::Module& module) const {
    std::set<VariableId> found;
    for (const auto& [variable, uses] : uses_) {
      const std::int64_t size = module.variables[variable].size;
      const auto isInRuns = [&](const Use& use) {
        const Cut& cut = cuts_.begin()->second[use.step][use.operand];
        return cut.spacing().value_or(0) * count() == size &&
               boundsOf(cut.first).second < size / count();
      };
      if (std::ranges::all_of(uses, isInRuns)) found.insert(variable);
    }
    return found;
  }

 private:
  struct Use {
    std::size_t step;
    std::size_t operand;
  };
  /// An earlier use and an operand of a new step that overlap, of which one at least is a write.
  using Meeting = std::pair<Use, std::size_t>;

  std::vector<Meeting> meetingsOf(const Step& step) {
    std::vector<Meeting> meetings;
    for (std::size_t i = 0; i < step.inputs.size() + step.outputs.size(); ++i) {
      for (const Use& use : uses_[operandOf(step, i).variable]) {
        const Step& earlier = *steps_[use.step];
        const bool writes = i >= step.inputs.size() || use.operand >= earlier.inputs.size();
        if (writes && mayOverlap(operandOf(earlier, use.operand), operandOf(step, i))) {
          meetings.emplace_back(use, i);
        }
      }
    }
    return meetings;
  }

  std::vector<const Step*> steps_;
  /// By number of parts, and then by step.
  std::map<std::int64_t, std::vector<Cuts>> cuts_;
  std::unordered_map<VariableId, std::vector<Use>> uses_;
  bool passesValues_ = false;
};

class Grouper {
 public:
  Grouper(program::Module& module, const Options& options)
      : module_(module), options_(options), temporary_(findTemporaries(module)) {
    for (const Sequence& steps : module.programs) countUses(steps, uses_);
  }

  void run(Sequence& steps, int threads) {
    Sequence grouped;
    for (std::span<Step> rest = steps; !rest.empty();) {
      Group group;
      std::size_t length = 0;
      for (std::size_t i = 0; i < rest.size(); ++i) {
        if (isDiscard(rest[i])) continue;
        if (!group.add(rest[i], choicesFor(rest[i], threads))) break;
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
        for (Sequence& body : step.bodies) run(body, std::max(threads / shares, 1));
        grouped.push_back(std::move(step));
      }
    }
    steps = std::move(grouped);
  }

 private:
  double cacheBytes() const { return static_cast<double>(options_.cacheBytes); }

  bool isWorthThreads(std::span<const Step> steps, int threads) const {
    double bytes = 0;
    for (const Step& step : steps) bytes += isDiscard(step) ? 0 : bytesOf(step);
    return bytes >= cacheBytes() * threads / 2;
  }

  /// Whether a product's part has enough rows to repay going through its right operand, which must
  /// not drive all else out of the cache. With one part for each thread it is cut as it would be.
  bool isEfficient(const Step& step, const Cuts& cuts, bool onePerThread) const {
    const auto* conv = step.as<program::Conv>();
    if (conv == nullptr && step.as<program::MatMul>() == nullptr) return true;
    const Region& right = cuts[1].first;
    const Shape& result = cuts[2].first.shape;
    const std::int64_t rows = elementCount(result) / result.back();
    const bool hasWindow = conv != nullptr && elementCount(conv->window.kernel) > 1;
    const std::int64_t matrix =
        conv != nullptr ? right.size() : right.shape.end()[-2] * result.back();
    const std::int64_t wanted = options_.partRows * (hasWindow ? 8 : 1) / (onePerThread ? 3 : 1);
    return rows >= wanted && matrix * std::int64_t{sizeof(float)} <= options_.cacheBytes;
  }

  /// Those that nearly fit the cache, or else the one that comes nearest.
  Group::Choices choicesFor(const Step& step, int threads) const {
    Group::Choices choices;
    if (step.outputs.empty()) return choices;
    const std::int64_t size = step.outputs[0].size();
    for (std::int64_t count = std::max(threads, 2); count <= std::min(mostParts, size); ++count) {
      const bool isBalanced = count % threads == 0 || count >= 8 * std::int64_t{threads};
      if (!isBalanced || size % count != 0) continue;
      std::optional<Cuts> cuts = cutsOf(step, count);
      if (cuts && isEfficient(step, *cuts, count == threads)) choices[count] = *std::move(cuts);
    }
    while (choices.size() > 1 && ownBytes(choices.begin()->second) > 2 * cacheBytes()) {
      choices.erase(choices.begin());
    }
    return choices;
  }

  Step inParts(std::span<Step> steps, const Group& group, int threads) const {
    program::Parts parts{group.count(), threads};
    std::unordered_map<VariableId, std::int64_t> uses;
    countUses(steps, uses);
    for (const VariableId id : group.variablesInRuns(module_)) {
      if (temporary_[id] && uses[id] == uses_.at(id)) parts.locals.push_back(id);
    }
    Step step{.operation = std::move(parts), .bodies = std::vector<Sequence>(1)};
    std::ranges::move(steps, std::back_inserter(step.bodies[0]));
    return step;
  }

  const program::Module& module_;
  const Options& options_;
  std::vector<bool> temporary_;
  std::unordered_map<VariableId, std::int64_t> uses_;
};

}  // namespace

void groupInParts(program::Module& module, const Options& options) {
  Grouper grouper(module, options);
  const int threads = std::max(options.threads / module.replicas, 1);
  for (Sequence& steps : module.programs) grouper.run(steps, threads);
}

}  // namespace abele::compiler
