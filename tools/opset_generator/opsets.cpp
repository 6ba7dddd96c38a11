#include "opsets.hpp"

#include <fmt/core.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <stdexcept>
#include <tuple>
#include <utility>

namespace abele::generator {
namespace {

using ONNX_NAMESPACE::AttributeProto;
using ONNX_NAMESPACE::OpSchema;
using ONNX_NAMESPACE::OpSchemaRegistry;

constexpr int firstOpset = 6;
constexpr int lastOpset = 11;

std::string methodName(std::string opType) {
  std::ranges::transform(opType, opType.begin(), [](unsigned char c) { return std::tolower(c); });
  const std::set<std::string> keywords = {"and", "if", "not", "or", "xor"};
  return keywords.contains(opType) ? "logical_" + opType : opType;
}

Kind kindOf(const std::string& opType, const OpSchema::Attribute& attribute) {
  if (opType == "Cast" && attribute.name == "to") return Kind::TypeName;
  switch (attribute.type) {
    case AttributeProto::INT: return Kind::Int;
    case AttributeProto::FLOAT: return Kind::Float;
    case AttributeProto::STRING: return Kind::String;
    case AttributeProto::INTS: return Kind::Ints;
    case AttributeProto::FLOATS: return Kind::Floats;
    case AttributeProto::STRINGS: return Kind::Strings;
    case AttributeProto::TENSOR: return Kind::Tensor;
    case AttributeProto::GRAPH: return Kind::Graph;
    default: throw std::logic_error(opType + "'s " + attribute.name + " is of an unknown kind");
  }
}

std::vector<std::string> literals(const AttributeProto& value) {
  std::vector<std::string> all;
  const auto addNumber = [&](auto number) { all.push_back(fmt::format("{}", number)); };
  const auto addText = [&](const std::string& text) { all.push_back('"' + text + '"'); };
  if (value.has_i()) addNumber(value.i());
  if (value.has_f()) addNumber(value.f());
  if (value.has_s()) addText(value.s());
  std::ranges::for_each(value.ints(), addNumber);
  std::ranges::for_each(value.floats(), addNumber);
  std::ranges::for_each(value.strings(), addText);
  return all;
}

Parameter describe(const std::string& opType, const OpSchema::Attribute& attribute) {
  Parameter parameter{.name = attribute.name, .kind = kindOf(opType, attribute)};
  if (attribute.required || parameter.kind == Kind::Tensor) return parameter;
  parameter.defaults = literals(attribute.default_value);
  // A reduction tells no axes, which means all of them, from an empty list.
  const bool emptyByDefault = parameter.isList() && !opType.starts_with("Reduce");
  parameter.presence =
      emptyByDefault || !parameter.defaults.empty() ? Presence::Defaulted : Presence::Optional;
  return parameter;
}

Method describe(const OpSchema& schema) {
  Method method{
      .name = methodName(schema.Name()),
      .opType = schema.Name(),
      .outputCount = schema.min_output() == schema.max_output() ? schema.min_output() : 0};
  if (schema.max_input() > 0) method.parameters.push_back({"args", Kind::Inputs});
  if (method.outputCount == 0) method.parameters.push_back({"num_outputs", Kind::OutputCount});
  std::vector<Parameter> attributes;
  for (const auto& [name, attribute] : schema.attributes()) {
    // PopART's methods have no parameter for these.
    if (name == "auto_pad" || name == "sparse_value") continue;
    attributes.push_back(describe(schema.Name(), attribute));
  }
  std::ranges::sort(attributes, {}, [](const Parameter& each) {
    return std::tuple(each.presence != Presence::Required, each.name);
  });
  method.parameters.insert(method.parameters.end(), attributes.begin(), attributes.end());
  return method;
}

}  // namespace

std::vector<Opset> describeOpsets() {
  std::set<std::string> opTypes;
  for (const OpSchema& schema : OpSchemaRegistry::get_all_schemas()) opTypes.insert(schema.Name());

  std::vector<Opset> opsets;
  std::map<std::string, Method> inherited;
  for (int version = firstOpset; version <= lastOpset; ++version) {
    Opset opset{.version = version, .base = version == firstOpset ? 0 : version - 1};
    for (const std::string& opType : opTypes) {
      const OpSchema* schema = OpSchemaRegistry::Schema(opType, version);
      if (schema == nullptr) continue;
      const Method method = describe(*schema);
      if (std::exchange(inherited[opType], method) != method) opset.methods.push_back(method);
    }
    opsets.push_back(std::move(opset));
  }
  return opsets;
}

}  // namespace abele::generator
