#include "cpu/parts.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "cpu/control.hpp"
#include "program/parts.hpp"

namespace abele::cpu {
namespace {

using program::Cut;
using program::Step;

class PartsBinder {
 public:
  PartsBinder(const program::Parts& parts, const PartsSite& site) : parts_(parts), site_(site) {}

  void add(const Step& step) {
    const std::vector<Cut> cuts = cutsOf(step, parts_.count).value();
    const program::Operation operation = partOf(step.operation, parts_.count);
    for (std::int64_t part = 0; part < parts_.count; ++part) {
      Binding binding{.threads = shareOf(site_.threads, parts_.lanes),
                      .name = step.name,
                      .parts = parts_.count};
      for (std::size_t i = 0; i < cuts.size(); ++i) {
        const bool isInput = i < step.inputs.size();
        Operand operand = operandOf(cuts[i], part);
        if (isInput && cuts[i].isShared()) operand.packings = site_.packings.of(step.inputs[i]);
        (isInput ? binding.inputs : binding.outputs).push_back(std::move(operand));
      }
      kernels_[part].push_back(timed(kernelFor(operation, binding), step, part));
    }
  }

  std::unique_ptr<Kernel> finish() && {
    std::vector<Kernels> byLane(parts_.lanes);
    for (std::int64_t part = 0; part < parts_.count; ++part) {
      std::ranges::move(kernels_[part], std::back_inserter(byLane[laneOf(part)]));
    }
    Kernels lanes;
    for (Kernels& kernels : byLane) lanes.push_back(inSequence(std::move(kernels)));
    return atOnce(std::move(lanes), site_.threads);
  }

 private:
  /// Each takes a run of parts, as the threads of the steps before and after take runs of rows.
  std::int64_t laneOf(std::int64_t part) const { return part * parts_.lanes / parts_.count; }

  Operand operandOf(const Cut& cut, std::int64_t part) const {
    const bool isLocal = std::ranges::binary_search(parts_.locals, cut.first.variable);
    return isLocal ? site_.memory.operandOf(cut.first, laneOf(part))
                   : site_.memory.operandOf(cut.part(part));
  }

  static std::unique_ptr<Kernel> kernelFor(const program::Operation& operation,
                                           const Binding& binding) {
    const auto make = [&](const auto& kind) -> std::unique_ptr<Kernel> {
      if constexpr (requires { makeKernel(kind, binding); }) return makeKernel(kind, binding);
      bug("a step that has a kernel");
    };
    return std::visit(make, operation);
  }

  std::unique_ptr<Kernel> timed(std::unique_ptr<Kernel> kernel, const Step& step,
                                std::int64_t part) const {
    if (site_.timings == nullptr || laneOf(part) > 0) return kernel;
    runtime::Timings::Entry entry = site_.entry;
    entry.step = &step;
    entry.continues = part > 0;
    return cpu::timed(std::move(kernel), *site_.timings, entry);
  }

  const program::Parts& parts_;
  const PartsSite& site_;
  /// By part.
  std::vector<Kernels> kernels_ = std::vector<Kernels>(parts_.count);
};

}  // namespace

std::unique_ptr<Kernel> bindParts(const Step& step, const PartsSite& site) {
  PartsBinder binder(*step.as<program::Parts>(), site);
  for (const Step& inner : step.bodies[0]) {
    if (inner.as<program::Discard>() == nullptr) binder.add(inner);
  }
  return std::move(binder).finish();
}

}  // namespace abele::cpu
