#include "popart/op/call.hpp"

#include <algorithm>
#include <utility>

#include "graph/ir/op_lowering.hpp"
#include "graph/ir/registry.hpp"
#include "graph/ir/schedule.hpp"

namespace abele {
namespace {

const Graph& calleeOf(const Node& n) { return *n.op().getCalledGraphs()[0]; }

Several<TensorInfo> inferCall(const Node& n) {
  const Graph& callee = calleeOf(n);
  require(n.inputs().size() == callee.inputs.size(), "graph '{}' has {} inputs, but is given {}",
          callee.name(), callee.inputs.size(), n.inputs().size());
  for (std::size_t i = 0; i < callee.inputs.size(); ++i) {
    require(n.op().inInfo(i) == callee.inputs[i]->info,
            "input {} of graph '{}' is {}, but is given as {}", i, callee.name(),
            toString(callee.inputs[i]->info), toString(n.input(i).info()));
  }
  Several<TensorInfo> infos;
  for (const Value output : callee.outputs) infos.push_back(output.info());
  return infos;
}

Several<poplar::Tensor> lowerCall(const Node& n, Lowering& l) {
  const Graph& callee = calleeOf(n);
  for (std::size_t i = 0; i < l.inputs.size(); ++i) {
    l.owner.bind(callee.inputs[i],
                 n.op().modifiesIndex(i) ? l.inputs[i] : l.duplicate(l.inputs[i]));
  }
  for (const Op* op : schedule(callee)) l.owner.lower(*op, l.program);
  Several<poplar::Tensor> results;
  for (const Value output : callee.outputs) {
    results.push_back(l.duplicate(l.owner.tensorFor(output)));
  }
  return results;
}

const Operator callOperator{
    .name = "Call", .domain = graphcoreDomain, .infer = inferCall, .lower = lowerCall};

}  // namespace
}  // namespace abele

namespace popart {

CallOp::CallOp(Graph& caller, const Graph& callee, std::set<InIndex> modified)
    : Op({Domain::ai_graphcore, "Call"}, caller.currentSettings),
      callee_(callee),
      modified_(std::move(modified)) {
  definition = &abele::callOperator;
}

CallOp* CallOp::add(Graph& caller, const Graph& callee, const std::vector<Tensor*>& arguments,
                    std::set<InIndex> modified) {
  std::unique_ptr<CallOp> op(new CallOp(caller, callee, std::move(modified)));
  CallOp* added = op.get();
  abele::connect(std::move(op), std::vector<abele::Value>(arguments.begin(), arguments.end()));
  return added;
}

bool CallOp::hasSideEffect() const {
  return std::ranges::any_of(callee_.getOps(),
                             [](const auto& entry) { return entry.second->hasSideEffect(); });
}

}  // namespace popart
