#include "graph/ir/op_lowering.hpp"

#include <algorithm>
#include <ranges>

#include "core/error_context.hpp"
#include "graph/ir/operator.hpp"

namespace abele {

poplar::Tensor Lowering::allocate(const TensorInfo& info) const {
  return allocate(info, axisRange(0, info.rank()));
}

poplar::Tensor Lowering::allocate(const TensorInfo& info, const Axes& memoryOrder) const {
  return addVariable(graph, info.dataType(), info.shape(), memoryOrder, name);
}

poplar::Tensor Lowering::duplicate(const poplar::Tensor& source) const {
  const program::View& from = viewOf(source);
  poplar::Tensor copy = allocate({from.type(), from.shape()}, from.memoryOrder());
  program.add(poplar::program::Copy(source, copy, false, name));
  return copy;
}

poplar::Tensor GraphLowering::tensorFor(Value value) {
  if (const auto found = tensors_.find(value.get()); found != tensors_.end()) return found->second;
  expect(value->isConstant() && value->data, "a tensor that is bound, lowered or constant");
  return tensors_[value.get()] = addConstant(graph_, value->data, value->id);
}

void GraphLowering::lower(const Op& op, poplar::program::Sequence& program) {
  Lowering lowering{graph_, program, {}, op.str(), *this};
  lowering.inputs.reserve(op.input->slots.size());
  for (const Value input : op.input->slots) {
    lowering.inputs.push_back(input ? tensorFor(input) : poplar::Tensor());
  }
  const auto results =
      withContext([&] { return op.str(); }, [&] { return op.definition->lower(op, lowering); });
  expect(results.size() == op.output->slots.size(), "a result for each output");
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Value output = op.outTensor(i);
    const program::View& view = viewOf(results[i]);
    expect(output.type() == view.type() && output.shape() == view.shape(),
           "results as they were inferred");
    // Each reader of a view that strides cannot express would gather it again, and each
    // further view could multiply its pieces.
    constexpr std::size_t mostPieces = 256;
    const bool mayStayView = op.definition->isView &&
                             !op.attributes.contains(sharedViewAttribute) &&
                             view.pieces().size() <= mostPieces;
    const bool gathers = !mayStayView && view.size() > 0 && !view.asRegion();
    bind(output, gathers ? lowering.duplicate(results[i]) : results[i]);
  }
}

std::optional<Axes> preferredOrder(Value value) {
  // Each reader, with what it reads. The next is last.
  std::vector<std::pair<const Op*, Value>> pending;
  const auto visit = [&](Value read) {
    for (const Op* op : std::views::reverse(read->getConsumers())) pending.emplace_back(op, read);
  };
  for (visit(value); !pending.empty();) {
    const auto [consumer, read] = pending.back();
    pending.pop_back();
    // A cast keeps the order.
    if (consumer->opid.type == "Cast") visit(consumer->outTensor(0));
    if (!consumer->definition->inputOrder) continue;
    const auto& slots = consumer->input->slots;
    const std::size_t index = std::ranges::find(slots, read.get()) - slots.begin();
    if (auto order = consumer->definition->inputOrder(*consumer, index)) return order;
  }
  if (value->layoutSource == nullptr) return std::nullopt;
  return preferredOrder(value->layoutSource);
}

}  // namespace abele
