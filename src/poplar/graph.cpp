#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "poplar/graph_state.hpp"

namespace abele {
namespace {

using poplar::Graph;
using poplar::Tensor;
using program::Variable;

Axes rowMajor(const Shape& shape) { return axisRange(0, std::ssize(shape)); }

Tensor add(Graph& graph, Variable variable, const Shape& shape, const Axes& order,
           std::int64_t tile) {
  expect(isPermutation(order, std::ssize(shape)), "a memory order that names each axis");
  variable.size = elementCount(shape);
  if (variable.data) variable.data = variable.data.reshaped({variable.size});
  GraphState& state = *graph.state();
  const auto id = static_cast<program::VariableId>(state.variables.size());
  state.tiles.addVariable(variable.size, tile);
  const DataType type = state.variables.emplace_back(std::move(variable)).type;
  return tensorOf(graph, program::wholeVariable(id, type, shape, order));
}

Tensor addMapped(Graph& graph, Variable variable, const Shape& shape, const Axes& order) {
  return add(graph, std::move(variable), shape, order, graph.convertVirtualTileToPhysicalTile(0));
}

}  // namespace

Tensor addVariable(Graph& graph, DataType type, const Shape& shape, const Axes& memoryOrder,
                   const std::string& name) {
  return addMapped(graph, {name, type}, shape, memoryOrder);
}

Tensor addConstant(Graph& graph, const Array& values, const std::string& name) {
  return addMapped(graph, {name, values.type(), 0, Variable::Kind::Constant, values},
                   values.shape(), rowMajor(values.shape()));
}

Tensor addExternal(Graph& graph, const Array& storage, const Shape& shape, const Axes& memoryOrder,
                   const std::string& name) {
  return addMapped(graph, {name, storage.type(), 0, Variable::Kind::External, storage}, shape,
                   memoryOrder);
}

Tensor indices(Graph& graph, const Shape& shape) {
  return addMapped(graph, {"indices", DataType::INT64, 0, Variable::Kind::Index}, shape,
                   rowMajor(shape));
}

}  // namespace abele

namespace poplar {
namespace {

using abele::Axes;
using abele::require;
using abele::Shape;
using abele::TileRun;
using abele::viewOf;
using abele::program::Piece;
using abele::program::Variable;
using abele::program::View;

Tensor addUnmapped(Graph& graph, const Type& type, const Shape& shape, const Axes& order,
                   const DebugContext& debugContext) {
  return abele::add(graph, {debugContext.getPathName(), abele::dataTypeOf(type)}, shape, order,
                    TileRun::unmapped)
      .reinterpret(type);
}

template <class T>
const T& addHandle(std::map<std::string, T>& table, const std::string& handle, T value,
                   std::string_view kind) {
  const auto [entry, isNew] = table.emplace(handle, std::move(value));
  require<graph_object_creation_error>(isNew, "the graph has a {} named '{}' already", kind,
                                       handle);
  return entry->second;
}

void requireFits(const Type& type, std::size_t count, std::size_t repeats = 1) {
  abele::dataTypeOf(type);
  abele::elementCount({static_cast<std::int64_t>(repeats), static_cast<std::int64_t>(count)});
}

void requireStreamOptions(const OptionFlags& options) {
  abele::requireKnownOptions(options, {"splitLimit", "bufferingDepth", "addressSpace"}, "FIFO");
}

void exposeToHost(abele::GraphState& state, const View& view) {
  for (const Piece& piece : view.pieces()) state.variables[piece.variable].hostVisible = true;
}

/// The view with each axis that only repeats one element cut down to that element.
View withoutBroadcastAxes(View view) {
  const auto region = view.asRegion();
  require<tensor_creation_error>(region.has_value(),
                                 "clone: only aliases that broadcast whole dimensions can be "
                                 "preserved, and a tensor of shape {} has others",
                                 view.shape());
  for (std::int64_t axis = 0; axis < view.rank(); ++axis) {
    if (region->strides[axis] == 0) view = view.slice(axis, 0, 1);
  }
  return view;
}

}  // namespace

Graph::Graph(const Target& target, replication_factor replicas)
    : Graph(std::make_shared<abele::GraphState>(), target, {}) {
  require<poplar_error>(replicas.value > 0 && target.getNumIPUs() % replicas.value == 0,
                        "the replication factor must divide the target's {} IPUs, but is {}",
                        target.getNumIPUs(), replicas.value);
  target_ =
      target.createVirtualTarget(target.getNumIPUs() / replicas.value, target.getTilesPerIPU());
  state_->target = target_;
  state_->replicas = replicas.value;
}

Graph::Graph(std::shared_ptr<abele::GraphState> state, Target target, std::vector<unsigned> tiles)
    : state_(std::move(state)), target_(std::move(target)), tiles_(std::move(tiles)) {}

unsigned Graph::getReplicationFactor() const { return state_->replicas; }

Tensor Graph::addVariable(const Type& type, ArrayRef<std::size_t> shape,
                          const DebugContext& debugContext) {
  const Shape dimensions(shape.begin(), shape.end());
  return addUnmapped(*this, type, dimensions, abele::rowMajor(dimensions), debugContext);
}

Tensor Graph::addVariable(const Type& type, ArrayRef<std::size_t> shape,
                          VariableMappingMethod method, const DebugContext& debugContext) {
  Tensor tensor = addVariable(type, shape, debugContext);
  if (method == VariableMappingMethod::LINEAR) {
    const std::size_t size = tensor.numElements();
    const std::size_t perTile = abele::ceilDiv(size, target_.getNumTiles());
    TileToTensorMapping mapping;
    for (std::size_t begin = 0; begin < size; begin += perTile) {
      mapping.push_back({Interval(begin, std::min(begin + perTile, size))});
    }
    setTileMapping(tensor, mapping);
  }
  return tensor;
}

Tensor Graph::addConstant(const Type& type, ArrayRef<std::size_t> shape, const abele::Array& values,
                          const DebugContext& debugContext) {
  const Shape dimensions(shape.begin(), shape.end());
  const std::string& name = debugContext.getPathName();
  require<tensor_creation_error>(
      values.size() == 1 || values.size() == abele::elementCount(dimensions),
      "constant '{}' of shape {} was given {} values", name, dimensions, values.size());
  const abele::Array data = values.as(abele::dataTypeOf(type));
  const Shape stored = values.size() == 1 ? Shape() : dimensions;
  const Tensor constant = abele::add(*this, {name, data.type(), 0, Variable::Kind::Constant, data},
                                     stored, abele::rowMajor(stored), TileRun::unmapped);
  // No mapping can reach the one stored element through an empty tensor.
  if (abele::elementCount(dimensions) == 0) setTileMapping(constant, 0);
  return abele::tensorOf(*this, viewOf(constant).broadcastTo(dimensions)).reinterpret(type);
}

Tensor Graph::addReplicationIndexConstant(const DebugContext& debugContext) {
  Tensor index = addConstant(UNSIGNED_INT, {}, 0U, debugContext);
  Variable& variable = state_->variables.back();
  variable.perReplica = true;
  variable.data =
      abele::Array::of({state_->replicas}, abele::axisRange(0, state_->replicas)).as(variable.type);
  return index;
}

void Graph::setInitialValue(const Tensor& tensor, const abele::Array& values) {
  const View& view = viewOf(*this, tensor, "setInitialValue");
  require<poplar_error>(values.size() == 1 || values.size() == view.size(),
                        "setInitialValue: '{}' of shape {} was given {} values",
                        tensor.getDebugStr(), view.shape(), values.size());
  for (const Piece& piece : view.pieces()) {
    const Variable& variable = state_->variables[piece.variable];
    require<poplar_error>(variable.kind == Variable::Kind::Ordinary,
                          "setInitialValue: '{}' has its values already", variable.name);
  }
  state_->initialValues.emplace_back(view, values.as(view.type()));
}

Tensor Graph::clone(const Type& type, const Tensor& tensor, const DebugContext& debugContext,
                    TensorCloneMethod method) {
  const View& whole = viewOf(*this, tensor, "clone");
  const bool newOrder = method == TensorCloneMethod::CREATE_NEW_ORDER;
  const bool keepsAliases = !newOrder &&
                            method != TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES &&
                            tensor.containsAliases();
  const View source = keepsAliases ? withoutBroadcastAxes(whole) : whole;
  const Axes order = newOrder ? abele::rowMajor(source.shape()) : source.memoryOrder();
  const View copy = viewOf(addUnmapped(*this, type, source.shape(), order, debugContext));
  state_->tiles.copy(source, copy);
  return abele::tensorOf(*this, copy.broadcastTo(whole.shape())).reinterpret(type);
}

void Graph::setTileMapping(const Tensor& tensor, unsigned tile) {
  const View& view = viewOf(*this, tensor, "setTileMapping");
  state_->tiles.assign(view, {{0, view.size(), convertVirtualTileToPhysicalTile(tile)}});
}

void Graph::setTileMapping(const Tensor& tensor, const TileToTensorMapping& mapping) {
  const View& view = viewOf(*this, tensor, "setTileMapping");
  abele::TileRuns runs;
  for (unsigned tile = 0; tile < mapping.size(); ++tile) {
    for (const Interval& interval : mapping[tile]) {
      require<invalid_tile_mapping>(
          interval.begin() <= interval.end() && interval.end() <= tensor.numElements(),
          "setTileMapping: a tensor of shape {} has no elements [{}, {})", view.shape(),
          interval.begin(), interval.end());
      if (interval.size() == 0) continue;
      runs.push_back({static_cast<std::int64_t>(interval.begin()),
                      static_cast<std::int64_t>(interval.end()),
                      convertVirtualTileToPhysicalTile(tile)});
    }
  }
  std::ranges::sort(runs, {}, &TileRun::begin);
  for (std::size_t i = 1; i < runs.size(); ++i) {
    require<invalid_tile_mapping>(runs[i - 1].end <= runs[i].begin,
                                  "setTileMapping: element {} is in two intervals", runs[i].begin);
  }
  state_->tiles.assign(view, std::move(runs));
}

Graph::TileToTensorMapping Graph::getTileMapping(const Tensor& tensor, bool* isComplete) const {
  std::map<std::int64_t, unsigned> ownNumbers;
  for (unsigned tile = 0; tile < tiles_.size(); ++tile) ownNumbers[tiles_[tile]] = tile;

  TileToTensorMapping mapping(target_.getNumTiles());
  bool complete = true;
  for (const TileRun& run : state_->tiles.runsOf(viewOf(*this, tensor, "getTileMapping"))) {
    if (run.tile == TileRun::unmapped || (!tiles_.empty() && !ownNumbers.contains(run.tile))) {
      complete = false;
    } else {
      mapping[tiles_.empty() ? run.tile : ownNumbers[run.tile]].emplace_back(run.begin, run.end);
    }
  }
  if (isComplete != nullptr) *isComplete = complete;
  return mapping;
}

Graph::TileToTensorMapping Graph::getTileMapping(const Tensor& tensor, bool requireComplete) const {
  bool complete = false;
  TileToTensorMapping mapping = getTileMapping(tensor, &complete);
  require<invalid_tile_mapping>(complete || !requireComplete,
                                "getTileMapping: '{}' is not wholly mapped to this graph's tiles",
                                tensor.getDebugStr());
  return mapping;
}

Graph Graph::createVirtualGraph(unsigned lowerTile, unsigned upperTile) {
  require<invalid_tile_mapping>(lowerTile < upperTile && upperTile <= target_.getNumTiles(),
                                "createVirtualGraph: a graph of {} tiles has no tiles [{}, {})",
                                target_.getNumTiles(), lowerTile, upperTile);
  std::vector<unsigned> tiles(upperTile - lowerTile);
  std::iota(tiles.begin(), tiles.end(), lowerTile);
  return createVirtualGraph(tiles);
}

Graph Graph::createVirtualGraph(const std::vector<unsigned>& tiles) {
  require<invalid_tile_mapping>(
      !tiles.empty() && std::set(tiles.begin(), tiles.end()).size() == tiles.size(),
      "createVirtualGraph: the tiles must be distinct and at least one, not {}", tiles);
  std::vector<unsigned> physical;
  std::set<unsigned> ipus;
  for (const unsigned tile : tiles) {
    physical.push_back(convertVirtualTileToPhysicalTile(tile));
    ipus.insert(tile / target_.getTilesPerIPU());
  }
  // A target's IPUs are all of one size.
  const unsigned numIPUs = tiles.size() % ipus.size() == 0 ? ipus.size() : 1;
  return {state_, target_.createVirtualTarget(numIPUs, tiles.size() / numIPUs),
          std::move(physical)};
}

Graph Graph::getTopLevelGraph() { return {state_, state_->target, {}}; }

unsigned Graph::convertVirtualTileToPhysicalTile(unsigned tile) const {
  require<invalid_tile_mapping>(tile < target_.getNumTiles(), "a graph of {} tiles has no tile {}",
                                target_.getNumTiles(), tile);
  return tiles_.empty() ? tile : tiles_[tile];
}

DataStream Graph::addHostToDeviceFIFO(const std::string& handle, const Type& type,
                                      std::size_t count, ReplicatedStreamMode mode,
                                      const OptionFlags& options) {
  requireFits(type, count);
  requireStreamOptions(options);
  return addHandle(state_->host.streams, handle,
                   {handle, DataStreamType::HostToDeviceFIFO, type, count, mode}, "stream");
}

DataStream Graph::addDeviceToHostFIFO(const std::string& handle, const Type& type,
                                      std::size_t count, const OptionFlags& options) {
  requireFits(type, count);
  requireStreamOptions(options);
  return addHandle(state_->host.streams, handle,
                   {handle, DataStreamType::DeviceToHostFIFO, type, count}, "stream");
}

RemoteBuffer Graph::addRemoteBuffer(const std::string& handle, const Type& type, std::size_t count,
                                    std::size_t repeats, bool /*rearrangeOnHost*/,
                                    bool /*optimiseMemory*/) {
  requireFits(type, count, repeats);
  return addHandle(state_->host.remoteBuffers, handle, {handle, type, count, repeats},
                   "remote buffer");
}

HostFunction Graph::addHostFunction(const std::string& handle,
                                    ArrayRef<HostFunction::Argument> inputs,
                                    ArrayRef<HostFunction::Argument> outputs) {
  HostFunction function;
  function.handle_ = handle;
  function.inputs_ = inputs.cloneAsVector();
  function.outputs_ = outputs.cloneAsVector();
  return addHandle(state_->host.functions, handle, std::move(function), "host function");
}

void Graph::createHostWrite(const std::string& handle, const Tensor& tensor,
                            bool /*rearrangeOnHost*/) {
  const View& view = viewOf(*this, tensor, "createHostWrite");
  require<graph_object_creation_error>(
      tensor.isParallelWriteable(),
      "createHostWrite '{}': the tensor holds a constant or repeats an element", handle);
  addHandle(state_->host.writes, handle, {view.type(), view.size(), view.pieces()}, "host write");
  exposeToHost(*state_, view);
}

void Graph::createHostRead(const std::string& handle, const Tensor& tensor,
                           bool /*rearrangeOnHost*/) {
  const View& view = viewOf(*this, tensor, "createHostRead");
  addHandle(state_->host.reads, handle, {view.type(), view.size(), view.pieces()}, "host read");
  exposeToHost(*state_, view);
}

}  // namespace poplar
