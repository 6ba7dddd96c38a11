// A kernel is planned for the bound, and then told the count. So a new count costs no binding.

#include "cpu/live_rows.hpp"

#include <utility>

#include "cpu/control.hpp"

namespace abele::cpu {
namespace {

std::unique_ptr<Kernel> filling(const Operand& output, double value) {
  program::Map fill{.extent = {.outer = elementCount(output.shape)}};
  fill.results = {{fill.expression.constant(value, output.type)}};
  return makeKernel(fill, {.outputs = {output}});
}

/// All that is left of a step without rows: the results that combine them get their identity.
std::unique_ptr<Kernel> withoutRows(const program::Step& step, const Binding& binding,
                                    program::LiveRows rows) {
  Kernels fills;
  if (const auto* map = step.as<program::Map>(); map != nullptr && map->extent.outer == 1) {
    for (std::size_t i = 0; i < map->results.size(); ++i) {
      const program::Reducer reducer = map->results[i].reducer;
      if (reducer == program::Reducer::None) continue;
      fills.push_back(filling(binding.outputs[i], identityOf(reducer, binding.outputs[i].type)));
    }
  } else if (step.as<program::MatMul>() != nullptr &&
             rows.axis == std::ssize(binding.outputs[0].shape)) {
    fills.push_back(filling(binding.outputs[0], 0));
  }
  return inSequence(std::move(fills));
}

class LiveRowsKernel final : public Kernel {
 public:
  LiveRowsKernel(const program::Step& step, Binding binding, program::LiveRows rows)
      : name_(step.name), bound_(rows.bound), count_(binding.inputs.back().as<std::int64_t>()) {
    binding.inputs.pop_back();
    binding.live = rows;
    some_ = kernelFor(step.operation, binding);
    none_ = withoutRows(step, binding, rows);
    size_.cover(some_->workspaceSize());
    size_.cover(none_->workspaceSize());
  }

  WorkspaceSize workspaceSize() const override { return size_; }

  void run(const Workspace& workspace) override {
    const std::int64_t count = *count_;
    require(0 <= count && count <= bound_, "{}: it has room for 0 to {} rows, but is given {}",
            name_, bound_, count);
    if (count > 0) some_->setLiveRows(count);
    (count > 0 ? some_ : none_)->run(workspace);
  }

 private:
  const std::string& name_;
  std::int64_t bound_;
  const std::int64_t* count_;
  std::unique_ptr<Kernel> some_;
  std::unique_ptr<Kernel> none_;
  WorkspaceSize size_;
};

}  // namespace

std::unique_ptr<Kernel> bindLiveRows(const program::Step& step, Binding binding) {
  if (!step.live) bug("a step with live rows");
  return std::make_unique<LiveRowsKernel>(step, std::move(binding), *step.live);
}

}  // namespace abele::cpu
