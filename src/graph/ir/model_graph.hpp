// A model before it has shapes: an op for each node, not yet expanded, and Values between them.
// A file is imported into this once. Each compiled step expands some of it, for its own shapes.

#pragma once

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/ir/operator.hpp"
#include "popart/ir.hpp"

namespace abele {

/// One node. Behind its own inputs come the outputs of its bodies, if it has any, and then what
/// else it needs: the tensors that its bodies capture, or those of its `addend`.
class ModelOp : public Op {
 public:
  using Op::Op;

  const std::string& type() const { return opid.type; }
  bool is(std::initializer_list<std::string_view> types) const {
    return std::ranges::count(types, type()) > 0;
  }
  /// One of its own inputs, or none.
  Value operand(std::size_t index = 0) const {
    return index < operandCount ? input->slots[index] : nullptr;
  }
  Values operands() const { return {input->slots.begin(), input->slots.begin() + operandCount}; }
  Value result() const { return output->slots.empty() ? nullptr : output->slots.front(); }
  bool readsValuesOf(std::size_t index) const {
    return !definition->ignoresLastValues || index + 1 != operandCount;
  }
  /// Whether it stands for an initializer of the file. Such an op goes before all that were there.
  bool isDerived() const { return place.front() < 0; }
  bool isSupported() const { return !definition->name.empty(); }
  /// The fallback also stands in for an attribute of another kind, which expanding refuses.
  template <class T>
  T attributeOr(std::string_view name, const T& fallback) const {
    const auto found = attributes.find(name);
    const T* value = found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
    return value == nullptr ? fallback : *value;
  }

  /// Its name, or if it has none, that of its first output.
  std::string label;
  std::size_t operandCount = 0;
  std::size_t bodyOutputCount = 0;
  /// Whether it lies in the body of another op. Such ops can be looked at, but not changed.
  bool isNested = false;
  /// What to add to its first result, from all its inputs, once they have shapes.
  std::function<Value(const Values& inputs)> addend;
  /// The operands that get no gradient from it.
  std::vector<std::size_t> detached;
  /// For a Gather: the row of its table that gets no gradient from it.
  std::optional<std::int64_t> paddingRow;
  /// What to expand it with in the place of its operands, from the same.
  std::function<Values(const Values& inputs)> changedOperands;
  /// Ops are in the order of these. One that is written in another's place extends that one's.
  std::vector<popart::OpId> place;
  /// The fields of its node that Abele does not read.
  std::string rest;
};

/// Null if no op makes the value.
inline ModelOp* makerOf(Value value) {
  return value && value->hasProducer() ? static_cast<ModelOp*>(value->getProducer()) : nullptr;
}

/// Initializers are Consts, and fed inputs are Streams. Those and the results of Constant nodes
/// have a type and a shape, and no other tensor has. Calls of functions are inlined.
class ModelGraph {
 public:
  /// An operator that Abele lacks, or an input that nothing makes, is an error only on expanding.
  /// Only the main graph's initializers can change, so training `lifts` those of bodies there.
  explicit ModelGraph(OnnxModel model, bool lifts = false);

  /// The model without its nodes and initializers.
  const OnnxModel& outline() const { return outline_; }
  OnnxModel& outline() { return outline_; }
  const std::vector<OnnxValue>& fedInputs() const { return fedInputs_; }
  /// In the order of the file. The ops in a body come just before the op that holds it.
  std::vector<ModelOp*> ops() const;
  const Values& initializers() const { return initializers_; }
  /// Those of bodies, by their names in the file.
  const std::multimap<std::string, Value>& nestedInitializers() const { return nested_; }
  /// None if the main graph has no such tensor.
  Value find(const std::string& name) const { return graph().getTensors().find(name); }
  bool isOutput(Value value) const;
  /// `wanted`, with a number behind it if a tensor has that name.
  std::string unusedName(const std::string& wanted) const;

  /// Its name is unusedName(wanted).
  Value addInitializer(const std::string& wanted, const Array& value);
  /// Puts an initializer, of the same name, in the place of an op's only result.
  Value store(Value result, const Array& value);
  /// The reverse: puts an operator of ai.onnx, on other initializers, in an initializer's place.
  void derive(Value stored, const std::string& type, const Values& operands,
              const Attributes& attributes = {});
  /// Puts the nodes in the place of an op of the main graph. They must make all that is read of it,
  /// under the same names.
  void rewrite(ModelOp& op, const std::vector<OnnxNode>& nodes);
  /// Removes the value if nothing reads it, and then whatever only served to make it.
  void dropIfUnread(Value value);

  /// Names that the file does not give to its initializers but their author did, by initializer.
  std::map<std::string, std::set<std::string>> otherNames;

  /// The model as a file has it. `valueOf` gives each initializer, or no array to leave it out.
  OnnxModel toOnnx(const std::function<Array(Value)>& valueOf) const;

 private:
  struct Scope;

  Graph& graph() const { return ir_->getMainGraph(); }
  ModelOp& addOp(const OnnxNode& node, Scope& scope);
  /// Returns its outputs.
  Values addBody(const OnnxGraph& body, Scope& outer);
  void forget(Value stored, const std::string& name);
  Value resolve(const std::string& name, const Scope& scope);

  std::unique_ptr<popart::Ir> ir_ = std::make_unique<popart::Ir>();
  OnnxModel outline_;
  std::vector<OnnxValue> fedInputs_;
  Values initializers_;
  std::multimap<std::string, Value> nested_;
  /// OnnxInitializer::rest, by name.
  std::map<std::string, std::string> unreadFields_;
};

/// The node that stands for an op of the main graph.
OnnxNode nodeOf(const ModelOp& op);

}  // namespace abele
