// A model's local functions. They stay in its `rest`, so that saving gives them back unchanged.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "abele/onnx_model.hpp"

namespace abele {

/// In a function's body, a node's attribute "@axis" holds the name of the caller's attribute that
/// gives it its "axis".
inline constexpr char attributeReference = '@';

struct OnnxFunction {
  OnnxGraph body;
  Attributes defaults;
  std::map<std::string, std::int64_t> opsets;
};

/// A domain, a name and an overload.
using FunctionId = std::tuple<std::string, std::string, std::string>;

std::map<FunctionId, OnnxFunction> functionsOf(const OnnxModel& model);

/// The function that the node calls, if the model has one by that id.
FunctionId functionIdOf(const OnnxNode& node);

}  // namespace abele
