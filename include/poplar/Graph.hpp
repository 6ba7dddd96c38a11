#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "abele/array.hpp"
#include "poplar/CodeletFileType.hpp"
#include "poplar/DataStream.hpp"
#include "poplar/DebugContext.hpp"
#include "poplar/Device.hpp"
#include "poplar/GraphElements.hpp"
#include "poplar/OptionFlags.hpp"
#include "poplar/Program.hpp"
#include "poplar/Target.hpp"
#include "poplar/Tensor.hpp"
#include "poplar/TensorCloneMethod.hpp"
#include "poplar/VariableMappingMethod.hpp"
#include "poplar/exceptions.hpp"

namespace abele {
struct GraphState;
}

namespace poplar {

/// How many copies of a graph run at once, each on its share of the cores. It must divide the
/// target's number of IPUs, and the graph's own target is one replica's part of them.
struct replication_factor {
  explicit replication_factor(unsigned value) : value(value) {}
  unsigned value;
};

/// The variables and the host connections that programs work on. An Engine takes a snapshot, so a
/// graph can grow afterwards.
class Graph {
  template <class T>
  using IfNumber = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>;

 public:
  /// For each tile, intervals of a tensor's elements in row-major order.
  using TileToTensorMapping = std::vector<std::vector<Interval>>;

  Graph(const Target& target, replication_factor replicas = replication_factor(1));
  Graph(const Device& device, replication_factor replicas = replication_factor(1))
      : Graph(device.getTarget(), replicas) {}
  Graph() : Graph(Target()) {}
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;

  const Target& getTarget() const { return target_; }
  unsigned getReplicationFactor() const;

  /// A variable starts as zeros, and must be mapped to tiles before an Engine is made.
  Tensor addVariable(const Type& type, ArrayRef<std::size_t> shape,
                     const DebugContext& debugContext = {});
  Tensor addVariable(const Type& type, ArrayRef<std::size_t> shape, VariableMappingMethod method,
                     const DebugContext& debugContext = {});

  /// A constant must be mapped too. Its values are converted to `type`; a single one is broadcast.
  Tensor addConstant(const Type& type, ArrayRef<std::size_t> shape, const abele::Array& values,
                     const DebugContext& debugContext = {});
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Tensor addConstant(const Type& type, ArrayRef<std::size_t> shape, T value,
                     const DebugContext& debugContext = {}) {
    return addConstant(type, shape, arrayOf(&value, 1), debugContext);
  }
  template <class T>
  Tensor addConstant(const Type& type, ArrayRef<std::size_t> shape, const T* values,
                     const DebugContext& debugContext = {}) {
    const auto count = abele::elementCount(abele::Shape(shape.begin(), shape.end()));
    return addConstant(type, shape, arrayOf(values, count), debugContext);
  }
  template <class T>
  Tensor addConstant(const Type& type, ArrayRef<std::size_t> shape, ArrayRef<T> values,
                     const DebugContext& debugContext = {}) {
    return addConstant(type, shape, arrayOf(values.data(), values.size()), debugContext);
  }
  template <class T, class Allocator>
  Tensor addConstant(const Type& type, ArrayRef<std::size_t> shape,
                     const std::vector<T, Allocator>& values,
                     const DebugContext& debugContext = {}) {
    return addConstant(type, shape, ArrayRef<T>(values), debugContext);
  }

  /// An UNSIGNED_INT scalar that holds each replica's own number. It must be mapped too.
  Tensor addReplicationIndexConstant(const DebugContext& debugContext = {});

  /// What Engine::load sets the tensor to. Values are converted; a single one is broadcast.
  void setInitialValue(const Tensor& tensor, const abele::Array& values);
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  void setInitialValue(const Tensor& tensor, T value) {
    setInitialValue(tensor, arrayOf(&value, 1));
  }
  template <class T>
  void setInitialValue(const Tensor& tensor, ArrayRef<T> values) {
    setInitialValue(tensor, arrayOf(values.data(), values.size()));
  }
  template <class T, class Allocator>
  void setInitialValue(const Tensor& tensor, const std::vector<T, Allocator>& values) {
    setInitialValue(tensor, ArrayRef<T>(values));
  }

  /// A new variable with the tensor's shape and tile mapping, but not its values.
  Tensor clone(const Type& type, const Tensor& tensor, const DebugContext& debugContext = {},
               TensorCloneMethod method = TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES);
  Tensor clone(const Tensor& tensor, const DebugContext& debugContext = {},
               TensorCloneMethod method = TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES) {
    return clone(tensor.elementType(), tensor, debugContext, method);
  }

  /// Mappings are recorded and returned. They do not change how anything runs.
  void setTileMapping(const Tensor& tensor, unsigned tile);
  void setTileMapping(const Tensor& tensor, const TileToTensorMapping& mapping);
  /// A tensor that a library call made is on its graph's first tile.
  TileToTensorMapping getTileMapping(const Tensor& tensor, bool requireComplete = true) const;
  TileToTensorMapping getTileMapping(const Tensor& tensor, bool* isComplete) const;

  /// A graph that shares everything with this one, and numbers some of its tiles from 0.
  Graph createVirtualGraph(unsigned numTiles) { return createVirtualGraph(0, numTiles); }
  Graph createVirtualGraph(unsigned lowerTile, unsigned upperTile);
  Graph createVirtualGraph(const std::vector<unsigned>& tiles);
  Graph getTopLevelGraph();
  unsigned convertVirtualTileToPhysicalTile(unsigned tile) const;

  /// The options are hints, and have no effect.
  DataStream addHostToDeviceFIFO(const std::string& handle, const Type& type, std::size_t count,
                                 ReplicatedStreamMode mode = ReplicatedStreamMode::REPLICATE,
                                 const OptionFlags& options = {});
  DataStream addDeviceToHostFIFO(const std::string& handle, const Type& type, std::size_t count,
                                 const OptionFlags& options = {});
  RemoteBuffer addRemoteBuffer(const std::string& handle, const Type& type, std::size_t count,
                               std::size_t repeats = 1, bool rearrangeOnHost = false,
                               bool optimiseMemory = false);
  /// Let Engine::writeTensor and Engine::readTensor reach the tensor.
  void createHostWrite(const std::string& handle, const Tensor& tensor,
                       bool rearrangeOnHost = false);
  void createHostRead(const std::string& handle, const Tensor& tensor,
                      bool rearrangeOnHost = false);

  Function addFunction(const program::Program& body) { return Function(body); }
  HostFunction addHostFunction(const std::string& handle, ArrayRef<HostFunction::Argument> inputs,
                               ArrayRef<HostFunction::Argument> outputs);

  /// Compiles C++ source, or a .gp file from popc, with the host's compiler (docs/codelets.md).
  /// Returns false if the graph has these codelets already. Warnings go to `compileOutput`, or else
  /// to the log. `targetName` has no effect.
  bool addCodelets(const std::string& path, CodeletFileType type = CodeletFileType::Auto,
                   const std::string& flags = "", const std::string& targetName = "");
  bool addCodelets(const std::string& path, CodeletFileType type, const std::string& flags,
                   std::ostream& compileOutput, const std::string& targetName = "");
  bool addCodelets(const std::string& path, const std::string& flags) {
    return addCodelets(path, CodeletFileType::Auto, flags);
  }
  /// The source files are linked together, so one may call another's functions.
  bool addCodelets(ArrayRef<std::string> paths, const std::string& flags = "",
                   const std::string& targetName = "");
  bool addCodelets(std::initializer_list<std::string> paths, const std::string& flags = "",
                   const std::string& targetName = "") {
    return addCodelets(ArrayRef<std::string>(paths), flags, targetName);
  }
  bool addCodelets(std::stringstream& source, const std::string& flags = "",
                   const std::string& targetName = "");
  bool addCodelets(std::stringstream& source, const std::string& flags, std::ostream& compileOutput,
                   const std::string& targetName = "");
  bool hasCodelet(const std::string& vertexType) const;

  /// A field's name, and what `connect` takes.
  class ConnectionDesc {
   public:
    ConnectionDesc(std::string field, Tensor tensor)
        : field_(std::move(field)), tensors_{std::move(tensor)} {}
    ConnectionDesc(std::string field, ArrayRef<Tensor> tensors)
        : field_(std::move(field)), tensors_(tensors.cloneAsVector()), isList_(true) {}
    template <class T, class = IfNumber<T>>
    ConnectionDesc(std::string field, T value)
        : field_(std::move(field)), value_(numberOf(value)) {}

   private:
    friend class Graph;

    std::string field_;
    std::vector<Tensor> tensors_;
    bool isList_ = false;
    abele::Array value_;
  };

  ComputeSet addComputeSet(const DebugContext& debugContext = {});
  /// Before an Engine is made, the vertex must be mapped and all its edges connected.
  VertexRef addVertex(ComputeSet computeSet, const std::string& vertexType,
                      ArrayRef<ConnectionDesc> connections = {});
  void setTileMapping(VertexRef vertex, unsigned tile);

  /// A scalar field takes one element, a Vector one dimension, and a list of Vectors two.
  void connect(const FieldRef& field, const Tensor& tensor);
  /// A tensor for each entry of a list.
  void connect(const FieldRef& field, ArrayRef<Tensor> tensors);
  /// Gives an Input a constant.
  template <class T, class = IfNumber<T>>
  void connect(const FieldRef& field, T value) {
    setInitialValue(field, value);
  }
  /// The number of entries in a list, or of elements in a Vector of state.
  void setFieldSize(const FieldRef& field, std::size_t size);
  std::size_t getFieldSize(const FieldRef& field) const;

  /// What Engine::load sets a field to. Values are converted to the field's type.
  void setInitialValue(const FieldRef& field, const abele::Array& values);
  template <class T, class = IfNumber<T>>
  void setInitialValue(const FieldRef& field, T value) {
    setInitialValue(field, numberOf(value));
  }
  template <class T>
  void setInitialValue(const FieldRef& field, ArrayRef<T> values) {
    setInitialValue(field, arrayOf(values.data(), values.size()));
  }
  template <class T, class Allocator>
  void setInitialValue(const FieldRef& field, const std::vector<T, Allocator>& values) {
    setInitialValue(field, ArrayRef<T>(values));
  }

  /// Estimates are recorded and returned. They do not change how anything runs.
  void setPerfEstimate(VertexRef vertex, const VertexPerfEstimate& estimate);
  void setPerfEstimate(VertexRef vertex, std::uint64_t cycles, std::uint64_t flops = 0) {
    setPerfEstimate(vertex, VertexPerfEstimate(cycles, flops));
  }
  void setCycleEstimate(VertexRef vertex, std::uint64_t cycles) { setPerfEstimate(vertex, cycles); }
  VertexPerfEstimate getPerfEstimate(VertexRef vertex) const;

  /// For Abele's own layers.
  const std::shared_ptr<abele::GraphState>& state() const { return state_; }

 private:
  Graph(std::shared_ptr<abele::GraphState> state, Target target, std::vector<unsigned> tiles);

  template <class T>
  static abele::Array arrayOf(const T* values, std::size_t count) {
    return abele::Array::copyOf(abele::dataTypeOf<T>(), {static_cast<std::int64_t>(count)}, values);
  }
  template <class T>
  static abele::Array numberOf(T value) {
    if constexpr (std::is_enum_v<T>) {
      return numberOf(static_cast<std::underlying_type_t<T>>(value));
    } else {
      return arrayOf(&value, 1);
    }
  }

  std::shared_ptr<abele::GraphState> state_;
  Target target_;
  /// The top-level graph's number for each tile. Empty in that graph itself.
  std::vector<unsigned> tiles_;
};

}  // namespace poplar
