#include "emit_cpp.hpp"

#include <fmt/ranges.h>

#include <map>

namespace abele::generator {
namespace {

constexpr const char* notice = "// Generated from ONNX's schemas by tools/opset_generator.\n";

std::string parameterType(const Parameter& parameter) {
  static const std::map<Kind, std::string> types = {
      {Kind::Inputs, "std::vector<TensorId>"},
      {Kind::OutputCount, "unsigned"},
      {Kind::Int, "std::int64_t"},
      {Kind::Float, "float"},
      {Kind::String, "std::string"},
      {Kind::Ints, "std::vector<std::int64_t>"},
      {Kind::Floats, "std::vector<float>"},
      {Kind::Strings, "std::vector<std::string>"},
      {Kind::TypeName, "std::string"},
      {Kind::Tensor, "ConstVoidData"},
      {Kind::Graph, "Builder"},
  };
  const Kind kind = parameter.kind;
  std::string type = types.at(kind);
  if (parameter.presence == Presence::Optional) type = fmt::format("std::optional<{}>", type);
  const bool byValue = kind == Kind::OutputCount || kind == Kind::Int || kind == Kind::Float;
  return byValue ? type : fmt::format("const {}&", type);
}

std::string defaultArgument(const Parameter& parameter) {
  if (parameter.presence == Presence::Required) return "";
  if (parameter.presence == Presence::Optional) return " = std::nullopt";
  if (parameter.isList()) return fmt::format(" = {{{}}}", fmt::join(parameter.defaults, ", "));
  const std::string& literal = parameter.defaults.front();
  const bool isDouble =
      parameter.kind == Kind::Float && literal.find_first_of(".e") != literal.npos;
  return fmt::format(" = {}{}", literal, isDouble ? "F" : "");
}

/// A definition has an owner, such as "AiOnnxOpset9::". A declaration has default arguments.
std::string signature(const Method& method, const std::string& owner) {
  std::string parameters;
  for (const Parameter& parameter : method.parameters) {
    parameters += fmt::format("{} {}{},\n      ", parameterType(parameter), parameter.name,
                              owner.empty() ? defaultArgument(parameter) : "");
  }
  return fmt::format("{} {}{}({}const DebugContext& debugContext{}) const",
                     method.outputCount == 1 ? "TensorId" : "std::vector<TensorId>", owner,
                     method.name, parameters, owner.empty() ? " = {}" : "");
}

std::string body(const Method& method) {
  std::string inputs = "{}";
  std::string outputCount = std::to_string(method.outputCount);
  std::string attributes;
  for (const Parameter& parameter : method.parameters) {
    if (parameter.kind == Kind::Inputs) inputs = parameter.name;
    if (parameter.kind == Kind::OutputCount) outputCount = parameter.name;
    if (!parameter.isAttribute()) continue;
    const char* setter = "with";
    if (parameter.kind == Kind::TypeName) setter = "withType";
    if (parameter.isList() && parameter.presence == Presence::Defaulted) setter = "withUnlessEmpty";
    attributes += fmt::format("\n      .{0}(\"{1}\", {1})", setter, parameter.name);
  }
  return fmt::format("  return node(\"{}\", {}, debugContext){}.{};\n", method.opType, inputs,
                     attributes,
                     method.outputCount == 1 ? "output()" : "outputs(" + outputCount + ")");
}

std::string className(int version) {
  return version == 0 ? "DomainOpSet" : fmt::format("AiOnnxOpset{}", version);
}

}  // namespace

std::string cppHeader(const std::vector<Opset>& opsets) {
  std::string classes;
  for (const Opset& opset : opsets) {
    classes += fmt::format("class {0} : public {1} {{\n public:\n  using {1}::{1};\n\n",
                           className(opset.version), className(opset.base));
    for (const Method& method : opset.methods) classes += "  " + signature(method, "") + ";\n";
    classes += "};\n\n";
  }
  return fmt::format(R"({}//
// Each method adds a node of the operator that it is named after, and returns the outputs' ids. An
// opset declares the methods whose signatures are new, and inherits the others.

#pragma once

#include "popart/domainopset.hpp"

namespace popart {{

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
{}// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}}  // namespace popart
)",
                     notice, classes);
}

std::string cppSource(const std::vector<Opset>& opsets) {
  std::string definitions;
  for (const Opset& opset : opsets) {
    for (const Method& method : opset.methods) {
      definitions += fmt::format("{} {{\n{}}}\n\n",
                                 signature(method, className(opset.version) + "::"), body(method));
    }
  }
  return fmt::format(R"({}
#include "popart/builder.gen.hpp"

#include "popart/builder/node_draft.hpp"

namespace popart {{

{}}}  // namespace popart
)",
                     notice, definitions);
}

}  // namespace abele::generator
