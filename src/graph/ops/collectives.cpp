// Operators whose results depend on the replicas.

#include "gcl/Collectives.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ops/elementwise.hpp"
#include "graph/ops/families.hpp"
#include "popart/ir.hpp"
#include "popops/Reduce.hpp"

namespace abele::ops {
namespace {

using gcl::CollectiveOperator;

/// PopART numbers its operators as gcl does.
CollectiveOperator operatorOf(const Node& n) {
  const std::int64_t number = n.integer("__collectiveOperator", 0);
  require(0 <= number && number <= static_cast<int>(CollectiveOperator::MAX),
          "__collectiveOperator must be 0 to 4 (Add, Mean, Mul, Min or Max), but is {}", number);
  return static_cast<CollectiveOperator>(number);
}

/// All replicas hold the same constant, which may be folded in a graph that has no replicas.
poplar::Tensor reduceCopies(const Node& n, Lowering& l) {
  const CollectiveOperator op = operatorOf(n);
  if (op != CollectiveOperator::ADD && op != CollectiveOperator::MUL)
    return l.duplicate(l.inputs[0]);
  const std::int64_t replicas = n.graph().getIr().getSessionOptions().getGlobalReplicationFactor();
  return popops::reduce(
      l.graph, l.tensor(l.view().repeat(0, replicas)), {0},
      op == CollectiveOperator::ADD ? popops::Operation::ADD : popops::Operation::MUL, l.program,
      l.name);
}

const Operator allReduce{
    .name = "ReplicatedAllReduce",
    .domain = graphcoreDomain,
    .infer =
        [](const Node& n) {
          if (operatorOf(n) == CollectiveOperator::MEAN) requireFloat(n.input());
          const Shape group = n.ints("__commGroup", Shape());
          require(group.empty() || group[0] == 0,
                  "only the group of all replicas is supported, but __commGroup is {}", group);
          return likeInput(n);
        },
    .gradient =
        [](const Node& n, Value dy) {
          const CollectiveOperator op = operatorOf(n);
          require(op == CollectiveOperator::ADD || op == CollectiveOperator::MEAN,
                  "only a sum or a mean over the replicas has a gradient");
          return call(*n.op().definition, dy, n.attributes());
        },
    .lower =
        [](const Node& n, Lowering& l) {
          if (n.input()->isConstant()) return reduceCopies(n, l);
          return gcl::allReduceCrossReplica(l.graph, l.inputs[0], operatorOf(n), l.program, l.name);
        },
};

/// Makes a UINT64 that all replicas share, and that is not constant, into a key for each.
const Operator keyOfReplica{
    .name = "KeyOfReplica",
    .domain = ownDomain,
    .infer = likeInput,
    .lower =
        [](const Node&, Lowering& l) {
          l.inputs.push_back(l.graph.addReplicationIndexConstant(l.name));
          l.graph.setTileMapping(l.inputs.back(), 0);
          return mapInputs(l, expr::Random(_1, expr::Cast(_2, poplarType(DataType::UINT64))));
        },
};

}  // namespace

Operators collectives() { return {allReduce, keyOfReplica}; }

}  // namespace abele::ops
