#include "emit_python.hpp"

#include <fmt/ranges.h>

#include <map>

namespace abele::generator {
namespace {

struct PythonKind {
  const char* annotation;
  /// Gives a value the type that ONNX wants, so that alpha=1 is stored as a float.
  const char* conversion = "";
};

const std::map<Kind, PythonKind> kinds = {
    {Kind::Inputs, {"Sequence[str]"}},
    {Kind::OutputCount, {"int"}},
    {Kind::Int, {"int", "index"}},
    {Kind::Float, {"float", "float"}},
    {Kind::String, {"str", "str"}},
    {Kind::Ints, {"Sequence[int]", "integers"}},
    {Kind::Floats, {"Sequence[float]", "floats"}},
    {Kind::Strings, {"Sequence[str]", "list"}},
    {Kind::TypeName, {"str", "type_number"}},
    {Kind::Tensor, {"object", "Tensor"}},
    {Kind::Graph, {"Builder"}},
};

std::string declaration(const Parameter& parameter) {
  std::string text = fmt::format("{}: {}", parameter.name, kinds.at(parameter.kind).annotation);
  if (parameter.presence == Presence::Required) return text;
  if (parameter.presence == Presence::Optional) return text + " | None = None";
  if (!parameter.isList()) return text + " = " + parameter.defaults.front();
  return fmt::format("{} = ({}{})", text, fmt::join(parameter.defaults, ", "),
                     parameter.defaults.size() == 1 ? "," : "");
}

std::string attributeValue(const Parameter& parameter) {
  std::string value = fmt::format("{}({})", kinds.at(parameter.kind).conversion, parameter.name);
  if (parameter.presence == Presence::Optional) {
    return fmt::format("None if {} is None else {}", parameter.name, value);
  }
  if (parameter.presence == Presence::Defaulted && parameter.isList()) return value + " or None";
  return value;
}

std::string definition(const Method& method) {
  std::string parameters;
  std::string inputs = "()";
  std::string outputCount = std::to_string(method.outputCount);
  std::string attributes;
  for (const Parameter& parameter : method.parameters) {
    parameters += declaration(parameter) + ", ";
    if (parameter.kind == Kind::Inputs) inputs = parameter.name;
    if (parameter.kind == Kind::OutputCount) outputCount = parameter.name;
    if (parameter.isAttribute()) {
      attributes += fmt::format(", {}={}", parameter.name, attributeValue(parameter));
    }
  }
  const bool single = method.outputCount == 1;
  return fmt::format(R"(
    def {0}(self, {1}debugContext: str = "") -> {2}:
        """Adds a node of ONNX's {3}, and returns the {4}."""
        return self._node("{3}", {5}, {6}, debugContext{7}){8}
)",
                     method.name, parameters, single ? "str" : "list[str]", method.opType,
                     single ? "id of its output" : "ids of its outputs", inputs, outputCount,
                     attributes, single ? "[0]" : "");
}

std::string className(int version) {
  return version == 0 ? "OnnxOpset" : fmt::format("AiOnnxOpset{}", version);
}

}  // namespace

std::string pythonModule(const std::vector<Opset>& opsets) {
  std::string text = R"("""Generated from ONNX's schemas by tools/opset_generator."""

# An opset inherits the methods of the one before, and changes the signatures of some.
# mypy: disable-error-code="override"

from collections.abc import Sequence
from operator import index

from abele._core import _Builder as Builder
from popart._opset import OnnxOpset, Tensor, floats, integers, type_number
)";
  for (const Opset& opset : opsets) {
    text += fmt::format("\n\nclass {}({}):\n    version = {}\n", className(opset.version),
                        className(opset.base), opset.version);
    for (const Method& method : opset.methods) text += definition(method);
  }
  return text;
}

}  // namespace abele::generator
