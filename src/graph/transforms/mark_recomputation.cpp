#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <span>
#include <unordered_set>

#include "graph/ir/operator.hpp"
#include "graph/transforms/forward_pass.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"

namespace abele {
namespace {

using popart::RecomputationType;
using popart::RecomputeType;

bool isCheckpoint(const Op* op) { return op->settings.recomputeType == RecomputeType::Checkpoint; }

/// Leaves checkpoints as they are.
void markAll(std::span<Op* const> ops) {
  for (Op* op : ops) {
    if (!isCheckpoint(op)) op->settings.recomputeType = RecomputeType::Recompute;
  }
}

void markUpToLastCheckpoint(const Ops& ops) {
  markAll({ops.begin(), std::find_if(ops.rbegin(), ops.rend(), isCheckpoint).base()});
}

/// A norm is Whiten and the other ops of its node.
void markNorms(const Ops& ops) {
  std::set<std::int64_t> nodes;
  for (const Op* op : ops) {
    if (op->opid.type == "Whiten") nodes.insert(op->settings.position);
  }
  Ops norms = ops;
  std::erase_if(norms, [&](const Op* op) { return !nodes.contains(op->settings.position); });
  markAll(norms);
}

/// Entry i holds the bytes that the backward pass reads of what the ops before op i make.
std::vector<std::int64_t> bytesSavedBefore(const Ops& ops, const Graph& graph) {
  std::unordered_set<const popart::Tensor*> saved;
  for (const auto& [id, op] : graph.getOps()) {
    if (isForward(op.get())) continue;
    for (Value read : op->input->slots) {
      while (read && saved.insert(read.get()).second) read = viewedBy(read);
    }
  }
  std::vector<std::int64_t> bytes(ops.size() + 1);
  for (const Life& life : livesIn(ops)) {
    if (saved.contains(life.tensor.get())) bytes[life.first + 1] += life.tensor.info().nbytes();
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  return bytes;
}

struct Cuts {
  /// The first op of each segment.
  std::set<std::size_t> starts;
  /// The bytes that cross the cuts, and those that the largest segment saves.
  std::int64_t peak = std::numeric_limits<std::int64_t>::max();
};

/// The cheapest cuts that leave no segment of several ops with more than `budget` bytes to save.
Cuts cutWithin(std::int64_t budget, const std::vector<std::int64_t>& saved,
               const std::vector<std::int64_t>& crossing) {
  // For a cut before op i: the least bytes across it and the earlier cuts, and the cut before it.
  std::vector<std::int64_t> least(saved.size());
  std::vector<std::size_t> previous(saved.size());
  std::deque<std::size_t> candidates{0};  // Within reach, with the cheapest at the front.
  for (std::size_t i = 1; i < saved.size(); ++i) {
    while (candidates.size() > 1 && saved[i] - saved[candidates.front()] > budget) {
      candidates.pop_front();
    }
    previous[i] = candidates.front();
    least[i] = least[previous[i]] + crossing[i];
    while (!candidates.empty() && least[candidates.back()] > least[i]) candidates.pop_back();
    candidates.push_back(i);
  }

  Cuts cuts;
  std::int64_t largest = 0;
  for (std::size_t end = saved.size() - 1; end > 0; end = previous[end]) {
    cuts.starts.insert(previous[end]);
    largest = std::max(largest, saved[end] - saved[previous[end]]);
  }
  cuts.peak = least.back() + largest;
  return cuts;
}

/// Keeps what crosses the cuts that need the least memory. For a chain of n equal layers, that
/// makes about sqrt(n) segments.
void markBetweenCuts(const Ops& ops, bool backwardFollows) {
  const std::vector<std::int64_t> saved = bytesSavedBefore(ops, ops.front()->getGraph());
  const std::vector<std::int64_t> crossing = bytesAcrossCuts(ops);
  Cuts best{.starts = {0}};
  for (std::int64_t budget = saved.back(); budget > 0; budget = budget * 7 / 8) {
    Cuts cuts = cutWithin(budget, saved, crossing);
    if (cuts.peak < best.peak) best = std::move(cuts);
  }

  for (const Life& life : livesIn(ops)) {
    const auto cut = best.starts.upper_bound(life.first);
    if (cut == best.starts.end() || *cut > life.last) continue;
    ops[life.first]->settings.recomputeType = RecomputeType::Checkpoint;
  }
  // The backward pass starts with the last segment, so recomputing that would save nothing.
  markAll(std::span(ops).first(backwardFollows ? *best.starts.rbegin() : ops.size()));
}

void markAutomatically(Ops ops, RecomputationType type) {
  std::ranges::stable_sort(ops, {}, [](const Op* op) { return stageOf(*op); });
  if (type == RecomputationType::NormOnly) return markNorms(ops);
  if (type == RecomputationType::RecomputeAll) {
    return std::ranges::any_of(ops, isCheckpoint) ? markUpToLastCheckpoint(ops) : markAll(ops);
  }

  std::map<popart::PipelineStage, Ops> stages;
  for (Op* op : ops) stages[stageOf(*op)].push_back(op);
  for (const auto& [stage, members] : stages) {
    const bool isLast = stage == stages.rbegin()->first;
    if (type == RecomputationType::Standard) {
      markBetweenCuts(members, isLast);
    } else if (isLast) {
      markUpToLastCheckpoint(members);
    } else {
      markAll(members);
    }
  }
}

void checkManualMark(const Op& op, const popart::SessionOptions& options) {
  require(!options.autoRecomputationEnabled(),
          "{} is marked for recomputation by hand, so autoRecomputation must be None: remove the "
          "marks, or use checkpointOutput to guide the automatic mode",
          op.str());
  require(
      !options.enablePipelining || options.explicitRecomputation,
      "{} is marked for recomputation by hand, which in a pipeline needs "
      "explicitRecomputation: set that, or use RecomputationType::Pipeline and checkpointOutput",
      op.str());
}

}  // namespace

void markRecomputation(Graph& graph) {
  const popart::SessionOptions& options = graph.getIr().getSessionOptions();
  const bool automatic = options.autoRecomputationEnabled();
  const Ops ops = automatic || recomputes(graph) ? forwardOps(graph) : Ops();
  for (const Op* op : ops) {
    if (op->settings.recomputeType == RecomputeType::Recompute) checkManualMark(*op, options);
  }
  if (automatic) markAutomatically(ops, options.autoRecomputation);

  for (const auto& [id, op] : graph.getOps()) {
    RecomputeType& type = op->settings.recomputeType;
    if (!isForward(op.get())) {
      type = RecomputeType::Undefined;  // It had only inherited its mark.
    } else if (type == RecomputeType::Undefined ? automatic : !op->isPure()) {
      type = RecomputeType::Checkpoint;
    }
  }
}

}  // namespace abele
