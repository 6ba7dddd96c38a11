#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "poplar/Type.hpp"

namespace poplar {

enum class DataStreamType { HostToDeviceFIFO, DeviceToHostFIFO };
/// Whether each replica gets values of its own from the host, or all get the same.
enum class ReplicatedStreamMode { REPLICATE, BROADCAST };

/// A queue between the host and a program. Each Copy moves numElements() values.
class DataStream {
 public:
  DataStream() = default;

  const std::string& handle() const { return handle_; }
  DataStreamType type() const { return direction_; }
  ReplicatedStreamMode replicatedMode() const { return mode_; }
  Type elementType() const { return elementType_; }
  std::size_t numElements() const { return numElements_; }

  bool operator==(const DataStream& other) const {
    return handle_ == other.handle_ && direction_ == other.direction_ && mode_ == other.mode_ &&
           elementType_ == other.elementType_ && numElements_ == other.numElements_;
  }

 private:
  friend class Graph;
  DataStream(std::string handle, DataStreamType direction, Type elementType, std::size_t count,
             ReplicatedStreamMode mode = ReplicatedStreamMode::REPLICATE)
      : handle_(std::move(handle)),
        direction_(direction),
        mode_(mode),
        elementType_(elementType),
        numElements_(count) {}

  std::string handle_;
  DataStreamType direction_ = DataStreamType::HostToDeviceFIFO;
  ReplicatedStreamMode mode_ = ReplicatedStreamMode::REPLICATE;
  Type elementType_;
  std::size_t numElements_ = 0;
};

/// getRepeats() rows of numElements() values, which each Engine holds outside its variables.
class RemoteBuffer {
 public:
  RemoteBuffer() = default;

  const std::string& handle() const { return handle_; }
  Type elementType() const { return elementType_; }
  std::size_t numElements() const { return numElements_; }
  std::size_t getRepeats() const { return repeats_; }

  bool operator==(const RemoteBuffer& other) const {
    return handle_ == other.handle_ && elementType_ == other.elementType_ &&
           numElements_ == other.numElements_ && repeats_ == other.repeats_;
  }

 private:
  friend class Graph;
  RemoteBuffer(std::string handle, Type elementType, std::size_t count, std::size_t repeats)
      : handle_(std::move(handle)),
        elementType_(elementType),
        numElements_(count),
        repeats_(repeats) {}

  std::string handle_;
  Type elementType_;
  std::size_t numElements_ = 0;
  std::size_t repeats_ = 0;
};

/// A function of the host's that a program can Call. An Engine connects it by its handle.
class HostFunction {
 public:
  /// The element type and the number of elements.
  using Argument = std::pair<Type, std::size_t>;

  const std::string& handle() const { return handle_; }
  const std::vector<Argument>& inputs() const { return inputs_; }
  const std::vector<Argument>& outputs() const { return outputs_; }

  bool operator==(const HostFunction& other) const {
    return handle_ == other.handle_ && inputs_ == other.inputs_ && outputs_ == other.outputs_;
  }

 private:
  friend class Graph;

  std::string handle_;
  std::vector<Argument> inputs_;
  std::vector<Argument> outputs_;
};

}  // namespace poplar
