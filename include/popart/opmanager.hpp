// A custom operator is an Op, which gives its shapes and its gradient, and a popx::Opx, which
// builds it from Poplar. Static OpCreator and popx::OpxCreator objects register them when their
// library is loaded, which must not be while another thread builds a model. The library must stay
// loaded.

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "popart/attributes.hpp"
#include "popart/op.hpp"

namespace popart {

/// Describes an operator to the reader. It is not checked: Op::setup is the place for that.
struct OpDefinition {
  using DataTypes = std::vector<DataType>;
  struct Operand {
    std::string name;
    DataTypes supportedTensors;
    bool constant = false;
  };
  struct Attribute {
    Attribute(std::string pattern) : supportedValuesRegex(std::move(pattern)) {}
    std::string supportedValuesRegex;
  };
  using Inputs = std::vector<Operand>;
  using Outputs = std::vector<Operand>;
  using Attributes = std::map<std::string, Attribute>;

  OpDefinition() = default;
  OpDefinition(Inputs in, Outputs out, Attributes named)
      : inputs(std::move(in)), outputs(std::move(out)), attributes(std::move(named)) {}

  Inputs inputs;
  Outputs outputs;
  Attributes attributes;
};

using OpDefinitions = std::map<OperatorIdentifier, OpDefinition>;

struct OpCreatorInfo {
  const OperatorIdentifier& opid;
  const Op::Settings& settings;
  const Attributes& attributes;
};

class OpManager {
 public:
  using OpFactoryFunc = std::function<std::unique_ptr<Op>(const OpCreatorInfo&)>;

  /// It serves from opid.version of its domain on, in the place of any earlier registration.
  static void registerOp(const OperatorIdentifier& opid, OpFactoryFunc factory);
};

/// `isPublic` has no effect.
template <class T>
class OpCreator {
 public:
  template <class Factory, class = std::invoke_result_t<Factory, const OpCreatorInfo&>>
  OpCreator(const OpDefinitions& definitions, Factory factory, bool /*isPublic*/ = true) {
    for (const auto& definition : definitions) OpManager::registerOp(definition.first, factory);
  }
  /// For an op that is made from its identifier and settings alone.
  explicit OpCreator(const OpDefinitions& definitions, bool isPublic = true)
      : OpCreator(definitions, make, isPublic) {}

 private:
  static std::unique_ptr<Op> make(const OpCreatorInfo& info) {
    return std::make_unique<T>(info.opid, info.settings);
  }
};

}  // namespace popart
