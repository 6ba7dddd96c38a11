// Replicas share one address space, so a collective is Maps over the peers' memory.

#include "cpu/collective.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace abele::cpu {
namespace {

using program::Collective;
using program::Expression;
using program::Opcode;
using program::Reducer;

Operand partOf(const Operand& dense, std::int64_t begin, std::int64_t size) {
  return {dense.data + begin * sizeOf(dense.type), dense.type, {size}, {1}};
}

Opcode opcodeOf(Reducer reducer, DataType type) {
  const bool logical = type == DataType::BOOL;
  switch (reducer) {
    case Reducer::Add: return logical ? Opcode::Or : Opcode::Add;
    case Reducer::Multiply: return logical ? Opcode::And : Opcode::Multiply;
    case Reducer::Min: return logical ? Opcode::And : Opcode::Min;
    case Reducer::Max: return logical ? Opcode::Or : Opcode::Max;
    case Reducer::None: break;
  }
  bug("a reduction that has a reducer");
}

/// Combines the inputs in order, and writes the result to each output.
std::unique_ptr<Kernel> combine(const Collective& collective, const Binding& binding) {
  const DataType type = binding.inputs[0].type;
  const std::int64_t count = std::ssize(binding.inputs);
  const DataType wide = count > 1 && isFloat(type) && sizeOf(type) == 2 ? DataType::FLOAT : type;
  program::Map map{.extent = {.outer = binding.inputs[0].shape[0]}};
  Expression& e = map.expression;
  Expression::Id result = e.cast(e.input(0, type), wide);
  for (std::int64_t i = 1; i < count; ++i) {
    result = e.apply(opcodeOf(collective.reducer, type), {result, e.cast(e.input(i, type), wide)});
  }
  if (collective.mean) result = e.apply(Opcode::Divide, {result, e.integer(count, wide)});
  map.results.assign(binding.outputs.size(), {e.cast(result, type)});
  return makeKernel(map, binding);
}

}  // namespace

Kernels makeCollectiveKernels(const Collective& collective, std::span<const Binding> bindings,
                              int replica) {
  expect(collective.peers.size() == bindings.size(), "peers for each replica");
  const std::vector<int>& peers = collective.peers[replica];
  const Binding& own = bindings[replica];
  const std::int64_t size = elementCount(own.inputs[0].shape);
  Kernels kernels;
  if (collective.kind == Collective::Kind::AllGather) {
    for (std::int64_t i = 0; i < std::ssize(peers); ++i) {
      kernels.push_back(combine(collective, {{partOf(bindings[peers[i]].inputs[0], 0, size)},
                                             {partOf(own.outputs[0], i * size, size)},
                                             own.threads}));
    }
    return kernels;
  }

  // Each element is combined by one replica, so all get the same bits.
  const std::int64_t place = std::ranges::find(peers, replica) - peers.begin();
  const std::int64_t begin = size * place / std::ssize(peers);
  const std::int64_t count = size * (place + 1) / std::ssize(peers) - begin;
  if (count == 0) return kernels;
  const bool toAll = collective.kind == Collective::Kind::AllReduce;
  Binding part{.threads = own.threads};
  for (const int peer : peers) {
    part.inputs.push_back(partOf(bindings[peer].inputs[0], begin, count));
    if (toAll) part.outputs.push_back(partOf(bindings[peer].outputs[0], begin, count));
  }
  if (!toAll) part.outputs.push_back(partOf(own.outputs[0], 0, count));
  kernels.push_back(combine(collective, part));
  return kernels;
}

}  // namespace abele::cpu
