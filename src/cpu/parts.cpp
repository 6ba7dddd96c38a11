#include "cpu/parts.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <span>
#include <utility>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "cpu/control.hpp"
#include "cpu/routine.hpp"
#include "cpu/threads.hpp"
#include "program/parts.hpp"

namespace abele::cpu {
namespace {

using program::Cut;
using program::Region;
using program::Step;

class PartsKernel final : public Kernel {
 public:
  /// `turn` holds the Parts step, and the steps that count around it.
  PartsKernel(const Step& step, std::span<const Step> turn, std::int64_t turns,
              const PartsSite& site)
      : parts_(*step.as<program::Parts>()),
        turns_(turns),
        threads_(std::min(site.threads, parts_.lanes)),
        timings_(site.timings) {
    for (const Step& each : turn) {
      for (const Region& output : each.outputs)
        counters_[output.variable] = site.memory.operandOf(output);
    }
    copies_ = Array(DataType::UINT8, {parts_.lanes * std::ssize(counters_) * cacheLine});
    for (const Step& each : turn) {
      if (&each != &step) {
        add(&each < &step ? before_ : after_, each, 1, site);
        continue;
      }
      for (const Step& inner : step.bodies[0]) {
        if (inner.as<program::Discard>() == nullptr) add(members_, inner, parts_.count, site);
      }
    }
  }

  WorkspaceSize workspaceSize() const override { return eachLane_.times(threads_); }

  void run(const Workspace& workspace) override {
    parallelFor(parts_.lanes, threads_, [&](std::int64_t begin, std::int64_t end, int thread) {
      for (std::int64_t lane = begin; lane < end; ++lane)
        runLane(lane, workspace.lane(thread, eachLane_));
    });
    for (const auto& [id, counter] : counters_)
      std::memcpy(counter.data, copyOf(id, 0), sizeOf(counter.type));
  }

 private:
  /// A step of the body.
  struct Member {
    std::unique_ptr<Kernel> kernel;
    std::size_t operands = 0;
    /// By part, and then by operand.
    Shape shifts;
    /// For the times of its first part, and of the others in the first lane.
    std::array<runtime::Timings::Entry*, 2> entries{};
  };

  /// Each lane takes a run of parts, as the threads of the steps around it take runs of rows.
  std::int64_t laneOf(std::int64_t part) const { return part * parts_.lanes / parts_.count; }
  std::int64_t firstPartOf(std::int64_t lane) const {
    return ceilDiv(lane * parts_.count, parts_.lanes);
  }

  std::byte* copyOf(program::VariableId counter, std::int64_t lane) const {
    const auto index = std::distance(counters_.begin(), counters_.find(counter));
    return copies_.bytes() + (lane * std::ssize(counters_) + index) * cacheLine;
  }

  /// A step that is not cut runs whole in each lane.
  void add(std::vector<Member>& members, const Step& step, std::int64_t count,
           const PartsSite& site) {
    requireRoomToGrow("the next part of the program's kernels");
    const std::vector<Cut> cuts = cutsOf(step, count).value();
    Member& member = members.emplace_back(
        Member{.operands = cuts.size(), .shifts = Shape(parts_.count * cuts.size())});
    Binding binding{
        .threads = shareOf(site.threads, parts_.lanes), .name = step.name, .parts = count};
    for (std::size_t i = 0; i < cuts.size(); ++i) {
      const Cut& cut = cuts[i];
      const bool isInput = i < step.inputs.size();
      Operand& operand = (isInput ? binding.inputs : binding.outputs)
                             .emplace_back(site.memory.operandOf(cut.first));
      if (isInput && cut.isShared()) operand.packings = site.packings.of(step.inputs[i]);
      const Shape offsets = offsetsOf(cut.grid.shape, cut.grid.strides);
      const bool isCounter = counters_.contains(cut.first.variable);
      const bool isLocal = std::ranges::binary_search(parts_.locals, cut.first.variable);
      if (isCounter) operand.data = copyOf(cut.first.variable, 0);
      const std::int64_t laneStride =
          isCounter
              ? std::ssize(counters_) * cacheLine / static_cast<std::int64_t>(sizeOf(operand.type))
          : isLocal ? site.memory.laneStride(cut.first)
                    : 0;
      for (std::int64_t part = 0; part < parts_.count; ++part) {
        member.shifts[part * cuts.size() + i] =
            isCounter || isLocal ? laneOf(part) * laneStride : offsets[part % count];
      }
    }
    member.kernel = kernelFor(partOf(step.operation, count), binding);
    eachLane_.cover(member.kernel->workspaceSize());
    if (timings_ == nullptr) return;
    runtime::Timings::Entry entry = site.entry;
    entry.step = &step;
    member.entries[0] = &timings_->next(entry);
    entry.continues = true;
    if (firstPartOf(1) > 1) member.entries[1] = &timings_->next(entry);
  }

  void runLane(std::int64_t lane, const Workspace& workspace) const {
    for (const auto& [id, counter] : counters_)
      std::memcpy(copyOf(id, lane), counter.data, sizeOf(counter.type));
    const std::int64_t first = firstPartOf(lane);
    const std::int64_t end = firstPartOf(lane + 1);
    for (std::int64_t turn = 0; turn < turns_; ++turn) {
      runPart(before_, first, workspace);
      for (std::int64_t part = first; part < end; ++part) runPart(members_, part, workspace);
      runPart(after_, first, workspace);
    }
  }

  void runPart(const std::vector<Member>& members, std::int64_t part, Workspace workspace) const {
    const bool isTimed = timings_ != nullptr && laneOf(part) == 0;
    for (const Member& member : members) {
      workspace.shifts = Shifts(&member.shifts[part * member.operands]);
      const auto work = [&] { member.kernel->run(workspace); };
      isTimed ? timings_->measure(*member.entries[part > 0 ? 1 : 0], work) : work();
    }
  }

  const program::Parts& parts_;
  std::int64_t turns_;
  int threads_;
  runtime::Timings* timings_;
  std::vector<Member> before_, members_, after_;
  /// Where they lie outside the loop. Within it, each lane has a copy on a cache line of its own.
  std::map<program::VariableId, Operand> counters_;
  Array copies_;
  WorkspaceSize eachLane_;
};

}  // namespace

std::unique_ptr<Kernel> bindParts(const Step& step, const PartsSite& site) {
  return std::make_unique<PartsKernel>(step, std::span(&step, 1), 1, site);
}

std::unique_ptr<Kernel> bindTurnsInParts(const Step& loop, const Step& step,
                                         const PartsSite& site) {
  return std::make_unique<PartsKernel>(step, loop.bodies[0], loop.as<program::Repeat>()->count,
                                       site);
}

}  // namespace abele::cpu
