#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "poplar/internals.hpp"
#include "poplar/tile_map.hpp"

namespace abele {

class VertexGraph;

/// A view as the host moves it, with no shape.
struct HostTensor {
  DataType type = DataType::FLOAT;
  std::int64_t size = 0;
  std::vector<program::Piece> pieces;
};

/// All that the host can reach by a handle.
struct HostInterface {
  template <class T>
  using ByHandle = std::map<std::string, T>;

  ByHandle<poplar::DataStream> streams;
  ByHandle<poplar::RemoteBuffer> remoteBuffers;
  ByHandle<poplar::HostFunction> functions;
  ByHandle<HostTensor> reads;
  ByHandle<HostTensor> writes;
};

/// What a graph shares with its virtual graphs and its tensors. It must hold no Tensor and no
/// Program, since they hold it.
struct GraphState {
  /// One replica's.
  poplar::Target target;
  unsigned replicas = 1;
  std::vector<program::Variable> variables;
  TileMap tiles;
  /// In the order given. An array has the view's size, or one element.
  std::vector<std::pair<program::View, Array>> initialValues;
  HostInterface host;
  /// The key of random numbers that are given no seed, once something has needed it.
  std::optional<program::View> randomKey;
  /// Null until codelets or a compute set are added.
  std::shared_ptr<VertexGraph> vertices;

  /// The variables as an Engine starts with them. Throws if one is not mapped.
  std::vector<program::Variable> snapshot() const;
};

struct TensorState {
  std::shared_ptr<const GraphState> graph;
  program::View view;
  poplar::Type type;
};

/// Throws, in the name of `caller`, if the tensor belongs to another graph.
const program::View& viewOf(const GraphState& graph, const poplar::Tensor& tensor,
                            std::string_view caller);

}  // namespace abele
