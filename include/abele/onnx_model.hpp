// An ONNX model as plain data, free of protobuf. Copies are cheap, because arrays are shared.
//
// Each `rest` holds, serialised, the fields of its message that are not spelt out here, so that
// they survive loading and saving.

#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "abele/array.hpp"

namespace abele {

struct OnnxGraph;

/// A file holds floats in single precision. std::monostate is a kind that Abele does not read.
using Attribute = std::variant<std::monostate, std::int64_t, double, std::string, Array,
                               std::shared_ptr<const OnnxGraph>, std::vector<std::int64_t>,
                               std::vector<double>, std::vector<std::string>>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct OnnxNode {
  std::string type;
  /// An empty name stands for an optional input or output that is left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
  std::string name;
  /// Empty for ai.onnx.
  std::string domain;
  std::string rest;

  /// The graphs among the attributes.
  std::vector<const OnnxGraph*> subgraphs() const;
};

/// A size, a symbol such as "batch", or neither.
struct OnnxDimension {
  std::optional<std::int64_t> size;
  std::string symbol;
};

/// A graph's input or output.
struct OnnxValue {
  std::string name;
  /// UNDEFINED if it is not stated, or if the value is not a tensor of a type that Abele has.
  DataType type = DataType::UNDEFINED;
  /// Absent if not even the rank is stated.
  std::optional<std::vector<OnnxDimension>> shape;
  std::string rest;
};

struct OnnxInitializer {
  std::string name;
  /// No array if Abele lacks the element type (strings, 8-bit floats): `rest` then has the data.
  Array value;
  std::string rest;
};

struct OnnxGraph {
  std::string name;
  std::vector<OnnxNode> nodes;
  /// An input that has an initializer of its name needs no feed.
  std::vector<OnnxValue> inputs;
  std::vector<OnnxValue> outputs;
  std::vector<OnnxInitializer> initializers;
  std::string rest;

  /// The inputs that have no initializer.
  std::vector<OnnxValue> fedInputs() const;
};

struct OnnxModel {
  std::int64_t irVersion = 7;
  /// By domain, with the empty name for ai.onnx.
  std::map<std::string, std::int64_t> opsets;
  OnnxGraph graph;
  std::map<std::string, std::string> metadata;
  std::string rest;

  /// The files that `load` read external data from. `save` never writes over them.
  std::vector<std::string> dataFiles;
  /// The file that `load` read. A Trainer writes nothing over it but a model.
  std::string file;

  /// The largest message that protobuf reads.
  static constexpr std::size_t protobufLimit = (std::size_t{1} << 31) - 1;

  /// Also reads external data, which must lie in the model's folder or below it. Throws an Error
  /// that names the file and says what is wrong.
  static OnnxModel load(const std::string& path);
  /// Refuses external data, since bytes have no folder.
  static OnnxModel parse(std::string_view bytes);
  /// PopART's functions take either. A model holds control characters, and a path does not.
  static OnnxModel fromBytesOrPath(const std::string& bytesOrPath);
  /// The old model or the new one is whole at every moment. A model of more than `limit` bytes has
  /// its large tensors put beside it, in `path` + ".data" unless that is a source.
  void save(const std::string& path, std::size_t limit = protobufLimit) const;
  /// Throws if the model is past protobuf's limit.
  std::string serialize() const;
};

}  // namespace abele
