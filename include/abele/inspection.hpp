#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "abele/onnx_model.hpp"

namespace abele {

struct TrainerOptions;

/// An initializer, or a Constant node that holds an array of floats.
struct WeightInfo {
  std::string name;
  /// UNDEFINED if Abele lacks the type, and the shape is then empty.
  DataType type = DataType::UNDEFINED;
  Shape shape;
  bool trained = false;
  /// Why it is not trained, such as "frozen" or "a running statistic".
  std::string reason;
  /// The nodes that read it. One without a name goes by its first output.
  std::vector<std::string> users;
  /// Its other names: those that Identity nodes give it, and those that it had in its framework.
  std::vector<std::string> aliases;
  /// Whether it is trained and has several uses, which training keeps equal.
  bool tied = false;
  /// What decided whether it is trained, such as "the exporter's record".
  std::string evidence;
  /// If the file cannot tell what it is, the rest of a sentence that begins with its name.
  std::string doubt;
};

struct UnsupportedNode {
  /// One without a name goes by its first output.
  std::string name;
  std::string type;
  /// Empty for ai.onnx.
  std::string domain;
  /// Such as "Abele lacks the operator".
  std::string reason;
};

struct Inspection {
  /// By domain, with the empty name for ai.onnx.
  std::map<std::string, std::int64_t> opsets;
  /// Those that need data.
  std::vector<OnnxValue> inputs;
  std::vector<OnnxValue> outputs;
  std::vector<WeightInfo> weights;
  /// How many nodes there are of each type, with its domain in front unless that is ai.onnx.
  std::map<std::string, std::int64_t> operators;
  std::vector<UnsupportedNode> unsupported;
  /// A sentence for each thing that the exporter has destroyed, with the option that keeps it.
  std::vector<std::string> losses;
};

/// Describes a model, with its subgraphs and local functions, as a Trainer with these options
/// would train it. Needs no data, and compiles nothing.
Inspection inspect(const OnnxModel& model, const TrainerOptions& options);
Inspection inspect(const OnnxModel& model);

}  // namespace abele
