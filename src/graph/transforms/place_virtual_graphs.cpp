#include <algorithm>
#include <limits>
#include <unordered_map>

#include "graph/ir/operator.hpp"
#include "graph/transforms/forward_pass.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"
#include "popart/tensornames.hpp"

namespace abele {
namespace {

using popart::VirtualGraphMode;

/// Roughly the multiply-adds that a core does in the time that it takes to move a byte.
constexpr double costOfByte = 2;

bool isWeight(Value value) {
  return value->tensorType() == TensorType::Variable &&
         value->id != popart::reservedRandomSeedPrefix();
}

double multiplyAdds(const Node& n) {
  const std::string& type = n.op().opid.type;
  if (type == "BatchedMatMul") return 1.0 * n.output().size() * n.input(0).shape().back();
  if (type != "Convolution") return 0;
  return 1.0 * n.output().size() * n.input(1).size() /
         std::max<std::int64_t>(n.output().shape()[1], 1);
}

/// In multiply-adds. Training pays about as much again for the gradient of each input.
double estimatedCost(const Op& op) {
  if (op.definition->isView) return 0;
  double cost = multiplyAdds(op);
  for (const Value output : op.output->tensors()) cost += costOfByte * output.info().nbytes();
  const auto hasGradient = [&](Value input) {
    return op.getGraph().getIr().isTraining() && !input->isConstant() &&
           baseOf(input)->tensorType() != TensorType::Stream;
  };
  return cost * (1 + std::ranges::count_if(op.input->tensors(), hasGradient));
}

/// The ops that a part may start at, and then the end. No node is split, and no weight's users.
std::vector<std::size_t> possibleCuts(const Ops& ops) {
  const auto weightsOf = [](const Op* op) {
    Values weights;
    for (const Value input : op->input->tensors()) {
      if (isWeight(baseOf(input))) weights.push_back(baseOf(input));
    }
    return weights;
  };
  std::unordered_map<const popart::Tensor*, std::size_t> lastUse;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    for (const Value weight : weightsOf(ops[i])) lastUse[weight.get()] = i;
  }

  std::vector<std::size_t> cuts{0};
  std::size_t boundUntil = 0;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (i > boundUntil && ops[i]->settings.position != ops[i - 1]->settings.position) {
      cuts.push_back(i);
    }
    for (const Value weight : weightsOf(ops[i])) {
      boundUntil = std::max(boundUntil, lastUse[weight.get()]);
    }
  }
  if (!ops.empty()) cuts.push_back(ops.size());
  return cuts;
}

/// Cuts the ops into runs so that the dearest, with the copies at its ends, is as cheap as can be.
void placeAutomatically(const Ops& ops, std::int64_t parts) {
  const std::vector<std::size_t> cuts = possibleCuts(ops);
  require(
      std::ssize(cuts) > parts,
      "the model can be cut into at most {} virtual graphs, since the nodes that share a weight "
      "stay together, but there are {} IPUs: use fewer IPUs or pipeline stages, or "
      "VirtualGraphMode::Manual",
      cuts.size() - 1, parts);
  const std::vector<std::int64_t> crossing = bytesAcrossCuts(ops);
  std::vector<double> costBefore{0};
  for (const Op* op : ops) costBefore.push_back(costBefore.back() + estimatedCost(*op));
  const auto costOf = [&](std::size_t begin, std::size_t end) {
    return costBefore[end] - costBefore[begin] + costOfByte * (crossing[begin] + crossing[end]);
  };

  // best[p][i] is for p parts that end at cut i.
  struct Split {
    double dearest = std::numeric_limits<double>::infinity();
    std::size_t lastStart = 0;
  };
  std::vector best(parts + 1, std::vector<Split>(cuts.size()));
  best[0][0].dearest = 0;
  for (std::int64_t p = 1; p <= parts; ++p) {
    for (std::size_t end = 1; end < cuts.size(); ++end) {
      for (std::size_t start = 0; start < end; ++start) {
        const double dearest = std::max(best[p - 1][start].dearest, costOf(cuts[start], cuts[end]));
        if (dearest < best[p][end].dearest) best[p][end] = {dearest, start};
      }
    }
  }

  std::size_t end = cuts.size() - 1;
  for (std::int64_t p = parts; p > 0; --p) {
    const std::size_t start = best[p][end].lastStart;
    for (std::size_t i = cuts[start]; i < cuts[end]; ++i) ops[i]->settings.vgraphId = p - 1;
    end = start;
  }
}

void checkPlacement(const Ops& ops, std::int64_t ipus) {
  std::unordered_map<const popart::Tensor*, const Op*> firstUser;
  for (const Op* op : ops) {
    const std::optional<popart::VGraphId> id = op->settings.vgraphId;
    if (!id) {
      fail(
          "{} has no virtual graph: give every node one with Builder::virtualGraph, or use "
          "VirtualGraphMode::Auto",
          op->str());
    }
    require(*id < ipus,
            "{} is on virtual graph {}, but each replica has only {} IPU(s): ask for a device with "
            "more",
            op->str(), *id, ipus);
    for (const Value input : op->input->tensors()) {
      if (!isWeight(input)) continue;
      const Op* first = firstUser.emplace(input.get(), op).first->second;
      require(first->settings.vgraphId == id,
              "weight '{}' is used on virtual graph {} by {}, and on {} by {}: put both on one "
              "virtual graph, which may have several pipeline stages",
              input->id, first->settings.vgraphId.value_or(0), first->str(), *id, op->str());
    }
  }
}

}  // namespace

void placeVirtualGraphs(Graph& graph) {
  const popart::Ir& ir = graph.getIr();
  const popart::SessionOptions& options = ir.getSessionOptions();
  const bool manual = options.virtualGraphMode == VirtualGraphMode::Manual;
  const bool automatic = options.virtualGraphMode == VirtualGraphMode::Auto;
  require(manual || automatic || !options.enablePipelining,
          "enablePipelining needs virtual graphs: set virtualGraphMode to Manual or Auto");
  for (const auto& [id, op] : graph.getOps()) {
    if (!manual) op->settings.vgraphId.reset();
    if (!manual || !options.enablePipelining) op->settings.pipelineStage.reset();
  }
  if (!manual && !automatic) return;

  const std::int64_t ipus = ir.getDeviceInfo()->getNumIpus() / options.replicatedGraphCount;
  require(ipus > 1 || !options.enablePipelining,
          "enablePipelining needs more than 1 IPU for each replica: ask for a device with more");
  prune(graph);  // Unused nodes need no place, and cost nothing.
  const Ops ops = forwardOps(graph);
  if (automatic) placeAutomatically(ops, ipus);
  checkPlacement(ops, ipus);
}

}  // namespace abele
