#include "graph/ir/evaluate.hpp"

#include <unordered_set>

#include "core/limits.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ir/schedule.hpp"
#include "poplar/Engine.hpp"

namespace abele {
namespace {

bool isKnown(Value value) { return static_cast<bool>(value->data); }

/// Otherwise each reader of a long chain of sums on shapes would compute the chain from its start.
void addWaypoints(const std::vector<Op*>& ops, Values& wanted) {
  constexpr std::size_t shortChain = 16;
  if (ops.size() <= shortChain) return;
  std::unordered_set<const popart::Tensor*> listed;
  for (const Value value : wanted) listed.insert(value.get());
  for (const Op* op : ops) {
    for (const Value output : op->output->slots) {
      const bool isSmallResult = output.size() <= mostAxes && !Graph::isAnonymous(output.get());
      if (isSmallResult && !listed.contains(output.get())) wanted.push_back(output);
    }
  }
}

void compute(Values unknown) {
  const std::vector<Op*> ops = ancestors(unknown, isKnown);
  addWaypoints(ops, unknown);
  double bytes = 0;
  for (const Value value : unknown) bytes += static_cast<double>(value.info().nbytes());
  requireMemory(bytes, "what the model computes from its constants");

  const poplar::Device device = poplar::Device::createCPUDevice();
  poplar::Graph graph(device.getTarget());
  poplar::program::Sequence program;
  GraphLowering lowering(graph);
  for (const Op* op : ops) lowering.lower(*op, program);

  std::vector<Array> results;
  for (const Value value : unknown) {
    const Array& result = results.emplace_back(value.type(), value.shape());
    const poplar::Tensor destination =
        addExternal(graph, result, value.shape(), axisRange(0, value.rank()), value->id);
    program.add(poplar::program::Copy(lowering.tensorFor(value), destination));
  }
  poplar::Engine(graph, program).loadAndRun(device);
  for (std::size_t i = 0; i < unknown.size(); ++i) unknown[i]->data = results[i];
}

}  // namespace

std::vector<Array> evaluate(const Values& values) {
  Values unknown = values;
  std::erase_if(unknown, isKnown);
  if (!unknown.empty()) compute(std::move(unknown));
  std::vector<Array> results;
  results.reserve(values.size());
  for (const Value value : values) results.push_back(value->data);
  return results;
}

}  // namespace abele
