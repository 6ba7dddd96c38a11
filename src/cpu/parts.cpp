#include "cpu/parts.hpp"

#include <algorithm>
#include <array>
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
using program::Step;

std::unique_ptr<Kernel> kernelFor(const program::Operation& operation, const Binding& binding) {
  const auto make = [&](const auto& kind) -> std::unique_ptr<Kernel> {
    if constexpr (requires { makeKernel(kind, binding); }) return makeKernel(kind, binding);
    bug("a step that has a kernel");
  };
  return std::visit(make, operation);
}

class PartsKernel final : public Kernel {
 public:
  PartsKernel(const Step& step, const PartsSite& site)
      : parts_(*step.as<program::Parts>()),
        threads_(std::min(site.threads, parts_.lanes)),
        timings_(site.timings) {
    for (const Step& inner : step.bodies[0]) {
      if (inner.as<program::Discard>() != nullptr) continue;
      requireRoomToGrow("the next part of the program's kernels");
      eachLane_.cover(members_.emplace_back(memberFor(inner, site)).kernel->workspaceSize());
    }
  }

  WorkspaceSize workspaceSize() const override { return eachLane_.times(threads_); }

  void run(const Workspace& workspace) override {
    parallelFor(parts_.lanes, threads_, [&](std::int64_t begin, std::int64_t end, int thread) {
      for (std::int64_t part = firstPartOf(begin); part < firstPartOf(end); ++part) {
        runPart(part, workspace.lane(thread, eachLane_));
      }
    });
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

  Member memberFor(const Step& step, const PartsSite& site) const {
    const std::vector<Cut> cuts = cutsOf(step, parts_.count).value();
    Member member{.operands = cuts.size(), .shifts = Shape(parts_.count * cuts.size())};
    Binding binding{
        .threads = shareOf(site.threads, parts_.lanes), .name = step.name, .parts = parts_.count};
    for (std::size_t i = 0; i < cuts.size(); ++i) {
      const Cut& cut = cuts[i];
      const bool isInput = i < step.inputs.size();
      Operand& operand = (isInput ? binding.inputs : binding.outputs)
                             .emplace_back(site.memory.operandOf(cut.first));
      if (isInput && cut.isShared()) operand.packings = site.packings.of(step.inputs[i]);
      const Shape offsets = offsetsOf(cut.grid.shape, cut.grid.strides);
      const bool isLocal = std::ranges::binary_search(parts_.locals, cut.first.variable);
      for (std::int64_t part = 0; part < parts_.count; ++part) {
        member.shifts[part * cuts.size() + i] =
            isLocal ? laneOf(part) * site.memory.laneStride(cut.first) : offsets[part];
      }
    }
    member.kernel = kernelFor(partOf(step.operation, parts_.count), binding);
    if (timings_ == nullptr) return member;
    runtime::Timings::Entry entry = site.entry;
    entry.step = &step;
    member.entries[0] = &timings_->next(entry);
    entry.continues = true;
    if (firstPartOf(1) > 1) member.entries[1] = &timings_->next(entry);
    return member;
  }

  void runPart(std::int64_t part, Workspace workspace) const {
    const bool isTimed = timings_ != nullptr && laneOf(part) == 0;
    for (const Member& member : members_) {
      workspace.shifts = Shifts(&member.shifts[part * member.operands]);
      const auto work = [&] { member.kernel->run(workspace); };
      isTimed ? timings_->measure(*member.entries[part > 0 ? 1 : 0], work) : work();
    }
  }

  const program::Parts& parts_;
  int threads_;
  runtime::Timings* timings_;
  std::vector<Member> members_;
  WorkspaceSize eachLane_;
};

}  // namespace

std::unique_ptr<Kernel> bindParts(const Step& step, const PartsSite& site) {
  return std::make_unique<PartsKernel>(step, site);
}

}  // namespace abele::cpu
