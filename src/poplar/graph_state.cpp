#include "poplar/graph_state.hpp"

#include <cstring>
#include <span>

#include "core/limits.hpp"

namespace abele {
namespace {

using program::Piece;
using program::Variable;
using program::View;

/// Copies the values at the loops' positions to their offsets. With `spacing` 0 all get one value.
void store(std::span<const Piece::Loop> loops, std::byte* to, const std::byte* from,
           std::int64_t size, std::int64_t spacing) {
  if (loops.empty()) {
    std::memcpy(to, from, size);
    return;
  }
  for (std::int64_t i = 0; i < loops[0].count; ++i) {
    store(loops.subspan(1), to + i * loops[0].stride * size, from + i * loops[0].step * spacing,
          size, spacing);
  }
}

}  // namespace

std::vector<Variable> GraphState::snapshot() const {
  for (program::VariableId id = 0; id < std::ssize(variables); ++id) {
    require<poplar::invalid_tile_mapping>(
        tiles.isComplete(id),
        "'{}' ({} elements of {}) is not wholly mapped to tiles; call setTileMapping on it",
        variables[id].name, variables[id].size, poplarType(variables[id].type));
  }
  std::vector<Variable> result = variables;
  for (const auto& [view, values] : initialValues) {
    const std::int64_t size = sizeOf(view.type());
    const std::int64_t spacing = values.size() == 1 ? 0 : size;
    for (const Piece& piece : view.pieces()) {
      Variable& variable = result[piece.variable];
      if (!variable.data) variable.data = Array(variable.type, {variable.size});
      store(piece.loops, variable.data.bytes() + piece.offset * size,
            values.bytes() + piece.position * spacing, size, spacing);
    }
  }
  return result;
}

const View& viewOf(const poplar::Tensor& tensor) { return tensor.state().view; }

const View& viewOf(const GraphState& graph, const poplar::Tensor& tensor, std::string_view caller) {
  if (tensor.state().graph.get() != &graph) {
    fail<poplar::poplar_error>("{}: tensor '{}' belongs to another graph", caller,
                               tensor.getDebugStr());
  }
  return viewOf(tensor);
}

const View& viewOf(const poplar::Graph& graph, const poplar::Tensor& tensor,
                   std::string_view caller) {
  return viewOf(*graph.state(), tensor, caller);
}

poplar::Tensor tensorOf(const poplar::Graph& graph, View view) {
  requireRoomToGrow("the next part of the program");
  const poplar::Type type = poplarType(view.type());
  return poplar::Tensor(
      std::make_shared<TensorState>(TensorState{graph.state(), std::move(view), type}));
}

Shape shapeOf(const poplar::Tensor& tensor) { return viewOf(tensor).shape(); }

std::string nameOf(const poplar::DebugContext& debugContext) { return debugContext.getPathName(); }

}  // namespace abele
