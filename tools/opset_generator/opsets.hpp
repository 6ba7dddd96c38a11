// The methods of popart::Builder's ONNX opsets, described in no particular language.

#pragma once

#include <string>
#include <vector>

namespace abele::generator {

enum class Kind {
  Inputs,       ///< The node's inputs.
  OutputCount,  ///< How many outputs the node has.
  // The others are attributes.
  Int,
  Float,
  String,
  Ints,
  Floats,
  Strings,
  TypeName,  ///< A data type given by its name, and stored as its number.
  Tensor,
  Graph,
};

enum class Presence {
  Required,
  Defaulted,  ///< Has `defaults`. A list that is empty is left out of the node.
  Optional,   ///< May be none, and is then left out of the node.
};

struct Parameter {
  std::string name;
  Kind kind;
  Presence presence = Presence::Required;
  /// A scalar's default, or the elements of a list's, as literals that C++ and Python both read.
  std::vector<std::string> defaults;

  bool isAttribute() const { return kind != Kind::Inputs && kind != Kind::OutputCount; }
  bool isList() const {
    return kind == Kind::Ints || kind == Kind::Floats || kind == Kind::Strings;
  }
  bool operator==(const Parameter&) const = default;
};

struct Method {
  std::string name;
  std::string opType;
  /// In order. A debug context follows them all.
  std::vector<Parameter> parameters;
  /// Zero if a parameter gives it. Unless it is 1, the method returns a list.
  int outputCount;

  bool operator==(const Method&) const = default;
};

struct Opset {
  int version;
  /// The version whose methods this one inherits, or zero.
  int base;
  /// Only those that the base lacks, or has with another signature.
  std::vector<Method> methods;
};

/// Opsets 6 to 11, from the schemas of the ONNX library.
std::vector<Opset> describeOpsets();

}  // namespace abele::generator
