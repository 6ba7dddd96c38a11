#include "graph/ir/random.hpp"

#include <bit>

#include "graph/ir/replicas.hpp"
#include "popart/ir.hpp"
#include "popart/tensornames.hpp"

namespace abele {
namespace {

/// The keys of the loops around a new op, and the numbers of their turns.
thread_local std::vector<std::pair<std::uint64_t, Value>> enclosingTurns;

Value word(Graph& graph, std::uint64_t value) {
  return constant(graph, Array::of<std::uint64_t>({}, {value}));
}

Value randomState(Graph& graph) {
  const TensorId id = popart::reservedRandomSeedPrefix();
  if (graph.getTensors().contains(id)) return graph.getTensor(id);
  const Value state =
      graph.addTensor(id, TensorType::Variable, {DataType::UINT64, {2}}, initialRandomState(0));
  assign(state, state + constant(graph, Array::of<std::uint64_t>({2}, {0, 1})));
  return state;
}

}  // namespace

Array initialRandomState(std::uint64_t seed) { return Array::of<std::uint64_t>({2}, {seed, 0}); }

Value randomUnits(const Node& node, const Shape& shape) {
  Graph& graph = node.graph();
  const Value state = randomState(graph);
  Value seed = reshape(slice(state, 0, 0, 1), {});
  if (node.has("seed")) {
    const auto* integer = std::get_if<std::int64_t>(&node.attributes().at("seed"));
    seed = word(graph, integer ? *integer : std::bit_cast<std::int64_t>(node.real("seed")));
  }
  const Value step = keyOfReplica(reshape(slice(state, 0, 1, 2), {}));
  for (const auto& [key, number] : enclosingTurns)
    seed = randomBits(randomBits(seed, word(graph, key)), cast(number, DataType::UINT64));
  const Value nodeKey = randomBits(seed, word(graph, graph.getIr().nextRandomKey++));
  const Value positions = positionsIn(graph, shape);
  return randomUnitAt(randomBits(nodeKey, step), positions);
}

RandomTurn::RandomTurn(Value number) {
  enclosingTurns.emplace_back(number.graph().getIr().nextRandomKey++, number);
}

RandomTurn::~RandomTurn() { enclosingTurns.pop_back(); }

}  // namespace abele
