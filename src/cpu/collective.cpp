// Replicas share one address space, so a collective is Maps over the peers' memory.

#include "cpu/collective.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"

namespace abele::cpu {
namespace {

using program::Collective;
using program::Expression;
using program::Opcode;
using program::Reducer;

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

/// The start and the size of the part of a reduction that falls to this one of its peers.
std::pair<std::int64_t, std::int64_t> partFor(int replica, const std::vector<int>& peers,
                                              std::int64_t size) {
  const std::int64_t place = std::ranges::find(peers, replica) - peers.begin();
  const std::int64_t begin = size * place / std::ssize(peers);
  return {begin, size * (place + 1) / std::ssize(peers) - begin};
}

std::unique_ptr<Kernel> reduce(const Collective& collective, const Binding& binding) {
  return makeCombiner(collective.reducer, binding,
                      collective.mean ? std::ssize(binding.inputs) : 1);
}

}  // namespace

DataType combiningType(DataType type) {
  return isFloat(type) && sizeOf(type) == 2 ? DataType::FLOAT : type;
}

Operand partOf(const Operand& dense, std::int64_t begin, std::int64_t size) {
  return {dense.data + begin * sizeOf(dense.type), dense.type, {size}, {1}};
}

std::unique_ptr<Kernel> makeCombiner(Reducer reducer, const Binding& binding,
                                     std::int64_t divisor) {
  const DataType type = binding.inputs[0].type;
  const std::int64_t count = std::ssize(binding.inputs);
  const DataType wide = count > 1 ? combiningType(type) : type;
  program::Map map{.extent = {.outer = binding.inputs[0].shape[0]}};
  Expression& e = map.expression;
  Expression::Id result = e.cast(e.input(0, type), wide);
  for (std::int64_t i = 1; i < count; ++i) {
    result = e.apply(opcodeOf(reducer, type), {result, e.cast(e.input(i, type), wide)});
  }
  if (divisor != 1) result = e.apply(Opcode::Divide, {result, e.integer(divisor, wide)});
  map.results.assign(binding.outputs.size(), {e.cast(result, binding.outputs[0].type)});
  return makeKernel(map, binding);
}

Kernels makeOwnOutputKernels(const Collective& collective, const Binding& binding, int replica) {
  const std::int64_t size = elementCount(binding.inputs[0].shape);
  Kernels kernels;
  if (collective.kind == Collective::Kind::AllGather) {
    for (std::int64_t i = 0; i < std::ssize(binding.inputs); ++i) {
      kernels.push_back(makeCombiner(Reducer::None, {{partOf(binding.inputs[i], 0, size)},
                                                     {partOf(binding.outputs[0], i * size, size)},
                                                     binding.threads}));
    }
    return kernels;
  }
  const auto [begin, count] = collective.kind == Collective::Kind::ReduceScatter
                                  ? partFor(replica, collective.peers[replica], size)
                                  : std::pair(std::int64_t{0}, size);
  Binding part{.outputs = {partOf(binding.outputs[0], 0, count)}, .threads = binding.threads};
  for (const Operand& input : binding.inputs) part.inputs.push_back(partOf(input, begin, count));
  if (count > 0) kernels.push_back(reduce(collective, part));
  return kernels;
}

Kernels makeCollectiveKernels(const Collective& collective, std::span<const Binding> bindings,
                              int replica) {
  expect(collective.peers.size() == bindings.size(), "peers for each replica");
  const std::vector<int>& peers = collective.peers[replica];
  const Binding& own = bindings[replica];
  if (collective.kind != Collective::Kind::AllReduce) {
    Binding all{.outputs = own.outputs, .threads = own.threads};
    for (const int peer : peers) all.inputs.push_back(bindings[peer].inputs[0]);
    return makeOwnOutputKernels(collective, all, replica);
  }

  // Each element is combined by one replica, which writes it for all.
  const auto [begin, count] = partFor(replica, peers, elementCount(own.inputs[0].shape));
  Binding part{.threads = own.threads};
  for (const int peer : peers) {
    part.inputs.push_back(partOf(bindings[peer].inputs[0], begin, count));
    part.outputs.push_back(partOf(bindings[peer].outputs[0], begin, count));
  }
  Kernels kernels;
  if (count > 0) kernels.push_back(reduce(collective, part));
  return kernels;
}

}  // namespace abele::cpu
