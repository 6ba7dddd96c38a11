#include "train/passes/memory_budget.hpp"

#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <map>
#include <optional>
#include <set>

#include "abele/ranks.hpp"
#include "core/byte_size.hpp"
#include "core/error.hpp"
#include "core/limits.hpp"
#include "core/log.hpp"
#include "core/shape.hpp"
#include "data/contents.hpp"

namespace abele::train {
namespace {

// What no plan counts. tests/cli/test_memory_budget.py holds these against the process's peak.

/// The program's code and libraries, its threads, and its small allocations.
constexpr std::int64_t programBytes = 40 << 20;
/// MPI's libraries and buffers, under a launcher.
constexpr std::int64_t mpiBytes = 32 << 20;
/// For each op of a compiled step: the graph, the program and the kernels.
constexpr std::int64_t bytesPerOp = 4 << 10;
/// For each op of the step that is being compiled.
constexpr std::int64_t compilerBytesPerOp = 4 << 10;
/// For each sample: its place in the order of an epoch, and in a batch.
constexpr std::int64_t bytesPerSample = 64;
/// Of a batch's inputs: the one that runs, and the next, as it is read and as it is converted.
constexpr std::int64_t inputCopies = 3;
/// Of its labels: those, and the predicted classes that are compared with them.
constexpr std::int64_t labelCopies = 9;

/// The peak of a candidate that the machine could not hold under any budget.
constexpr std::int64_t pastTheMachine = std::int64_t{1} << 62;

/// Adds up what graphs hold, counting once what they share.
class StoredBytes {
 public:
  void add(const OnnxGraph& graph) {
    total_ += std::ssize(graph.rest);
    for (const auto& [name, value, rest] : graph.initializers) {
      add(value);
      total_ += std::ssize(rest);
    }
    for (const OnnxNode& node : graph.nodes) {
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* array = std::get_if<Array>(&attribute)) add(*array);
      }
      for (const OnnxGraph* subgraph : node.subgraphs()) add(*subgraph);
    }
  }

  void add(const Array& array) {
    if (array && seen_.insert(array.bytes()).second) total_ += array.byteSize();
  }

  std::int64_t total() const { return total_; }

 private:
  std::set<const std::byte*> seen_;
  std::int64_t total_ = 0;
};

/// All of a model but the weights that steps will hold in their own layout.
StoredBytes constantsOf(const Model& model) {
  StoredBytes stored;
  const auto ifConstant = [&](Value weight) {
    const bool isOwned =
        model.choice.changing.contains(weight->id) || model.parameters.owns(weight->id);
    return isOwned ? Array() : model.parameters.read(weight->id);
  };
  stored.add(model.toOnnx(ifConstant).graph);
  return stored;
}

struct WeightBytes {
  /// Of all that training changes.
  std::int64_t changing = 0;
  /// Of the same, with 16-bit ones as the floats that they train as.
  std::int64_t trained = 0;
  /// Checkpoints and saving copy one tensor at a time.
  std::int64_t copied = 0;

  explicit WeightBytes(const Model& model) {
    std::int64_t largestMerged = 0;
    for (const Value weight : model.weights) {
      const std::int64_t bytes = weight.info().nbytes();
      if (model.choice.adapters.mergesInto(weight->id))
        largestMerged = std::max(largestMerged, bytes);
      if (!model.choice.changing.contains(weight->id)) continue;
      changing += bytes;
      trained += sizeOf(weight.type()) == 2 ? 2 * bytes : bytes;
      // One of 16 bits is checked as floats.
      copied = std::max(copied, sizeOf(weight.type()) == 2 ? 3 * bytes : bytes);
    }
    copied += largestMerged;
  }
};

/// The parts of a split share all that they hold.
std::int64_t heldBytes(const Dataset& data, const Dataset* validation) {
  const bool isOtherPart = validation && validation->contents().selection &&
                           data.contents().selection &&
                           validation->description() == data.description() &&
                           validation->memoryHeld() == data.memoryHeld();
  return data.memoryHeld() + (validation && !isOtherPart ? validation->memoryHeld() : 0);
}

/// What AUC keeps of a validation, or of the pass that a report makes.
std::int64_t scoreBytes(const LossPass& pass) {
  return pass.classCount() == 2 ? bytesOfScores(pass.sampleCount() * pass.labelsOf(0).size()) : 0;
}

struct Candidate : Fit {
  std::int64_t accumulation = 1;
  /// Of an epoch's training.
  double work = 0;
  /// The part of its peak that grows with the micro-batch.
  std::int64_t activationBytes = 0;
};

/// The size of micro-batch at which the peak would meet the budget, were it a straight line through
/// the last two forecasts. One alone gives the slope by its activations.
double likelySize(const std::vector<Candidate>& forecasts, std::int64_t budget) {
  const MemoryPlan& last = forecasts.back().plan;
  const auto size = static_cast<double>(last.microBatchSize);
  double slope = static_cast<double>(forecasts.back().activationBytes) / size;
  if (forecasts.size() > 1) {
    const MemoryPlan& other = forecasts.rbegin()[1].plan;
    const double secant = static_cast<double>(last.peakBytes - other.peakBytes) /
                          (size - static_cast<double>(other.microBatchSize));
    // A whole batch lacks the sums of the gradients, and so is off the line.
    if (other.microBatches > 1 && std::isfinite(secant) && secant > 0) slope = secant;
  }
  return size + static_cast<double>(budget - last.peakBytes) / std::max(slope, 1.0);
}

class Planner : Workload {
 public:
  explicit Planner(const Workload& workload)
      : Workload(workload),
        given_(steps.options()),
        constants_(constantsOf(model)),
        weightBytes_(model),
        fixedBytes_(programBytes + (rankCount() > 1 ? mpiBytes : 0) +
                    heldBytes(data, validationData) +
                    scoreBytes(validation != nullptr ? *validation : training)) {}

  Fit choose(Freedom freedom) {
    const std::int64_t fewest = given_.accumulation.value_or(1);
    std::optional<Candidate> best = fewestThatFit({fewest}, given_.recompute);
    if (!best) {
      const Shape more = freedom.accumulate ? accumulationsAbove(fewest) : Shape();
      const auto consider = [&](const std::optional<Candidate>& other) {
        if (other && (!best || other->work < best->work)) best = other;
      };
      consider(fastestThatFits(more, given_.recompute));
      if (freedom.recompute && !given_.recompute) {
        // The sums of gradients take memory too, so one part may fit where two do not.
        const std::optional<Candidate> whole = fewestThatFit({fewest}, true);
        consider(whole);
        // Dividing a batch only adds to its work.
        const std::optional<Candidate>& least = forecastOf(fewest, true);
        if (!whole && (!best || least->work < best->work)) consider(fastestThatFits(more, true));
      }
    }
    if (!best) {
      apply(given_);
      refuse();
    }
    apply(optionsWith(best->accumulation, best->plan.recompute));
    return *best;
  }

 private:
  /// The samples of a batch that one replica gets.
  std::int64_t share() const {
    return ceilDiv(training.batchSize(), std::int64_t{given_.replicas} * rankCount());
  }

  /// The least for each smaller size of micro-batch. There are none if a batch norm needs the
  /// batch.
  Shape accumulationsAbove(std::int64_t fewest) const {
    if (training.network().usesBatchStatistics()) return {};
    const std::int64_t each = share();
    Shape counts;
    for (std::int64_t size = ceilDiv(each, fewest) - 1; size >= 1; --size) {
      const std::int64_t count = ceilDiv(each, size);
      if (counts.empty() || counts.back() != count) counts.push_back(count);
    }
    return counts;
  }

  /// Padding takes time too, so more micro-batches that need none may beat the fewest.
  std::optional<Candidate> fastestThatFits(const Shape& counts, bool recompute) {
    const std::optional<Candidate> fewest = fewestThatFit(counts, recompute);
    if (!fewest) return fewest;
    const auto even = std::ranges::find_if(counts, [&](std::int64_t count) {
      return count >= fewest->accumulation &&
             training.batchSize() % (count * given_.replicas * rankCount()) == 0;
    });
    if (even == counts.end() || *even == fewest->accumulation) return fewest;
    const std::optional<Candidate> other = fewestThatFit({*even}, recompute);
    return other && other->work < fewest->work ? other : fewest;
  }

  /// More micro-batches take less memory and more time. Each forecast is a compilation, so the
  /// search starts where those so far point, and turns to bisection if they keep misleading it.
  std::optional<Candidate> fewestThatFit(Shape counts, bool recompute) {
    std::optional<Candidate> found;
    constexpr int mostGuesses = 4;
    for (int tries = 0; !counts.empty(); ++tries) {
      auto middle = counts.begin() + std::ssize(counts) / 2;
      if (tries < mostGuesses && !measured_[recompute].empty()) {
        const double size = likelySize(measured_[recompute], *given_.memoryBudget);
        middle = std::find_if(counts.begin(), counts.end() - 1, [&](std::int64_t count) {
          return static_cast<double>(ceilDiv(share(), count)) <= size;
        });
      }
      const std::optional<Candidate>& candidate = forecastOf(*middle, recompute);
      if (!candidate) {
        counts.erase(middle);
      } else if (candidate->plan.peakBytes > *given_.memoryBudget) {
        if (!leanest_ || candidate->plan.peakBytes < leanest_->peakBytes)
          leanest_ = candidate->plan;
        counts.erase(counts.begin(), middle + 1);
      } else {
        found = candidate;
        counts.erase(middle, counts.end());
      }
    }
    return found;
  }

  TrainerOptions optionsWith(std::int64_t accumulation, bool recompute) const {
    TrainerOptions options = given_;
    options.accumulation = accumulation;
    options.recompute = recompute;
    return options;
  }

  /// Validation runs on as many samples at a time as training does.
  void apply(TrainerOptions options) {
    training.rebatch(options);
    steps.divideAs(options);
    options.batchSize = training.microBatchSize();
    if (validation != nullptr) validation->rebatch(options);
  }

  const std::optional<Candidate>& forecastOf(std::int64_t accumulation, bool recompute) {
    const auto [entry, isNew] = forecasts_.try_emplace({accumulation, recompute});
    if (isNew) entry->second = forecast(accumulation, recompute);
    return entry->second;
  }

  /// Absent if the model cannot divide its batch so.
  std::optional<Candidate> forecast(std::int64_t accumulation, bool recompute) {
    try {
      apply(optionsWith(accumulation, recompute));
    } catch (const InternalError&) {
      throw;
    } catch (const Error&) {
      if (accumulation == given_.accumulation.value_or(1)) throw;
      return std::nullopt;
    }
    if (accumulation != given_.accumulation.value_or(1) && !training.batchingWarning().empty())
      return std::nullopt;
    Candidate candidate;
    candidate.accumulation = accumulation;
    candidate.plan = {.microBatches = training.microBatches(),
                      .microBatchSize = training.microBatchSize(),
                      .recompute = recompute};
    try {
      measure(candidate);
      measured_[recompute].push_back(candidate);
    } catch (const OutOfMemory&) {
      candidate.plan.peakBytes = pastTheMachine;
      shortage_ = std::current_exception();
    }
    logAt(LogLevel::Debug, "{} micro-batches, recomputing {}: {} and work of {:.3g}", accumulation,
          recompute, formatByteSize(candidate.plan.peakBytes), candidate.work);
    return candidate;
  }

  /// All steps stay compiled, and share the parameters and the arena.
  void measure(Candidate& candidate) const {
    Parameters parameters = model.parameters;

    Forecast largest;
    std::int64_t lasting = weightBytes_.copied + (keepsBest ? weightBytes_.trained : 0);
    std::int64_t passing = 0;

    for (const LossPass* pass : {&training, validation}) {
      if (pass == nullptr) continue;
      for (const LossPass::Draft& draft : pass->drafts()) {
        popart::Ir& ir = *draft.graph.ir;
        const Forecast step = Executable::forecast(ir, parameters);
        StoredBytes withFolded = constants_;
        for (const Value tensor : ir.getMainGraphTensors().getAll()) {
          if (tensor->isConstant()) withFolded.add(tensor->data);
        }
        lasting += draft.copies * (withFolded.total() - constants_.total());
        const std::int64_t ops = std::ssize(ir.getMainGraph().getOps());
        lasting +=
            draft.copies * (step.lastingBytes + bytesPerOp * ops) + draft.runs * draft.labelBytes;
        largest.temporaryBytes = std::max(largest.temporaryBytes, step.temporaryBytes);
        largest.scratchBytes = std::max(largest.scratchBytes, step.scratchBytes);
        passing = std::max(passing, inputCopies * draft.inputBytes +
                                        labelCopies * draft.labelBytes + compilerBytesPerOp * ops);
        if (pass == &training) candidate.work += step.work * static_cast<double>(draft.runs);
      }
      lasting += bytesPerSample * pass->sampleCount();
      if (pass == &training) candidate.profileBytes = lasting + parameters.ownedBytes();
    }
    // Each given weight is let go as it is copied, before any step touches the arena.
    const std::int64_t given =
        std::max<std::int64_t>(givenBytes - constants_.total() - weightBytes_.changing, 0) +
        weightBytes_.copied;
    passing += std::max(largest.temporaryBytes + largest.scratchBytes, given);
    candidate.activationBytes = largest.temporaryBytes;
    candidate.plan.peakBytes =
        fixedBytes_ + constants_.total() + lasting + parameters.ownedBytes() + passing;
  }

  [[noreturn]] void refuse() const {
    if (leanest_->peakBytes == pastTheMachine) std::rethrow_exception(shortage_);
    fail(
        "training does not fit in a memory budget of {}; the smallest that would do is {}, with "
        "micro-batches of {} and {} recomputation",
        formatByteSize(*given_.memoryBudget), formatByteSize(leanest_->peakBytes),
        leanest_->microBatchSize, leanest_->recompute ? "with" : "without");
  }

  const TrainerOptions given_;
  StoredBytes constants_;
  WeightBytes weightBytes_;
  std::int64_t fixedBytes_;
  /// By accumulation and recomputation.
  std::map<std::pair<std::int64_t, bool>, std::optional<Candidate>> forecasts_;
  /// Those that have a plan, in order, by whether they recompute.
  std::map<bool, std::vector<Candidate>> measured_;
  /// Of those that do not fit.
  std::optional<MemoryPlan> leanest_;
  std::exception_ptr shortage_;
};

}  // namespace

std::int64_t bytesOf(const OnnxModel& model) {
  StoredBytes stored;
  stored.add(model.graph);
  return stored.total();
}

Fit fitToBudget(const Workload& workload, Freedom freedom) {
  // Left to itself, malloc comes to keep freed blocks of up to 32 MB, which no plan could foresee.
  ::mallopt(M_MMAP_THRESHOLD, 128 << 10);
  const Fit fit = Planner(workload).choose(freedom);
  ::malloc_trim(0);
  return fit;
}

}  // namespace abele::train
