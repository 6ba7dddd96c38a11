#include "graph/ir/value.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "graph/ir/registry.hpp"

namespace abele {
namespace {

/// The op may be bypassed, since nobody can ask for the gradient of a value without a name.
const Op* unnamedMaker(Value value, std::string_view type) {
  return Graph::isAnonymous(value.get()) ? value.producer(type) : nullptr;
}

}  // namespace

const Op* Value::producer(std::string_view type) const {
  const bool matches = tensor_->hasProducer() && tensor_->getProducer()->opid.type == type;
  return matches ? tensor_->getProducer() : nullptr;
}

std::optional<double> Value::scalar() const {
  if (tensor_->tensorType() != TensorType::Const || size() != 1) return std::nullopt;
  return tensor_->data.toVector<double>()[0];
}

Values emit(Graph& graph, std::string_view type, const Values& inputs, Attributes attributes,
            std::int64_t outputCount) {
  const Operator* definition = findOperator(ownDomain, type, newestOpset);
  expect(definition != nullptr, "a known operator");
  return emit(graph, *definition, inputs, std::move(attributes), outputCount);
}

Values emit(Graph& graph, const Operator& definition, const Values& inputs, Attributes attributes,
            std::int64_t outputCount) {
  return instantiate(graph, definition, newestOpset, inputs, std::move(attributes), outputCount);
}

Value call(const Operator& definition, const Values& inputs, Attributes attributes) {
  return emit(inputs.at(0).graph(), definition, inputs, std::move(attributes))[0];
}

Value call(std::string_view type, const Values& inputs, Attributes attributes) {
  return emit(inputs.at(0).graph(), type, inputs, std::move(attributes))[0];
}

Value named(Value value, const TensorId& id) {
  if (!Graph::isAnonymous(value.get())) value = call("Identity", value);
  value.graph().rename(value.get(), id);
  return value;
}

void replace(Value old, Value replacement) {
  expect(old.info() == replacement.info(), "a replacement of the same type and shape");
  Graph& graph = old.graph();
  if (!Graph::isAnonymous(old.get())) {
    const TensorId id = old->id;
    graph.rename(old.get(), {});
    replacement = named(replacement, id);
  }
  while (!old->getConsumers().empty()) redirect(*old->getConsumers().back(), old, replacement);
}

void redirect(Op& op, Value old, Value replacement) {
  for (popart::InIndex i = 0; i < std::ssize(op.input->slots); ++i) {
    if (op.input->slots[i] == old.get()) op.getGraph().setInput(&op, i, replacement.get());
  }
}

Value constant(Graph& graph, const Array& data) {
  return graph.addTensor({}, TensorType::Const, {data.type(), data.shape()}, data);
}

Value scalar(Graph& graph, DataType type, double value) {
  return constant(graph, Array::of<double>({}, {value}).as(type));
}

Value scalarLike(Value model, double value) { return scalar(model.graph(), model.type(), value); }

Value filled(Graph& graph, const TensorInfo& info, double value) {
  return expand(scalar(graph, info.dataType(), value), info.shape());
}

Value zerosLike(Value model) { return filled(model.graph(), model.info(), 0); }

Value operator-(Value x) { return call("Neg", x); }
Value operator+(Value a, Value b) { return call("Add", {a, b}); }
Value operator-(Value a, Value b) { return call("Sub", {a, b}); }
Value operator*(Value a, Value b) { return call("Mul", {a, b}); }
Value operator/(Value a, Value b) { return call("Div", {a, b}); }
Value equal(Value a, Value b) { return call("Equal", {a, b}); }
Value less(Value a, Value b) { return call("Less", {a, b}); }
Value where(Value condition, Value a, Value b) { return call("Where", {condition, a, b}); }
Value maximum(Value a, Value b) { return call("Maximum", {a, b}); }
Value minimum(Value a, Value b) { return call("Minimum", {a, b}); }
Value sqrt(Value x) { return call("Sqrt", x); }
Value exp(Value x) { return call("Exp", x); }
Value log(Value x) { return call("Log", x); }
Value abs(Value x) { return call("Abs", x); }

Value cast(Value x, DataType type) {
  return x.type() == type ? x : call("Cast", x, {{"to", static_cast<std::int64_t>(type)}});
}

Value widen(Value x) { return cast(x, computeType(x.type())); }

Value reshape(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const Op* last = unnamedMaker(x, "Reshape");
  if (last != nullptr && last->inShape(0) == shape) return last->inTensor(0);
  return call("Reshape", x, {{"shape", shape}, {"allowzero", 1}});
}

Value transpose(Value x, const Axes& permutation) {
  if (std::ranges::is_sorted(permutation)) return x;
  const Op* last = unnamedMaker(x, "Transpose");
  if (last != nullptr && isPermutation(permutation, x.rank()) &&
      Node(*last).ints("perm", Axes()) == inversePermutation(permutation))
    return last->inTensor(0);
  return call("Transpose", x, {{"perm", permutation}});
}

Value expand(Value x, const Shape& shape) {
  return x.shape() == shape ? x : call("Expand", x, {{"shape", shape}});
}

Value slice(Value x, std::int64_t axis, std::int64_t begin, std::int64_t end) {
  if (begin == 0 && end == x.shape()[normaliseAxis(axis, x.rank())]) return x;
  return call("Slice", x, {{"axes", Axes{axis}}, {"starts", Shape{begin}}, {"ends", Shape{end}}});
}

Value concat(const Values& parts, std::int64_t axis) {
  return parts.size() == 1 ? parts[0] : call("Concat", parts, {{"axis", axis}});
}

Value sum(Value x, const Axes& axes) {
  return axes.empty() ? x : call("ReduceSum", x, {{"axes", axes}});
}

Value mean(Value x, const Axes& axes) {
  return axes.empty() ? x : call("ReduceMean", x, {{"axes", axes}});
}

Value sumAll(Value x) { return reshape(sum(x, axisRange(0, x.rank())), {}); }

Value sumTo(Value x, const Shape& shape) {
  expect(broadcastShape(x.shape(), shape) == x.shape(), "a shape that broadcasts to the value's");
  const Shape padded = concatenated(Shape(x.rank() - shape.size(), 1), shape);
  Axes axes = axisRange(0, x.rank());
  std::erase_if(axes, [&](std::int64_t axis) { return padded[axis] == x.shape()[axis]; });
  return reshape(sum(x, axes), shape);
}

Value iota(Graph& graph, std::int64_t count, std::int64_t axis, std::int64_t rank) {
  Shape shape(rank, 1);
  shape[axis] = count;
  return positionsIn(graph, shape);
}

Value detach(Value x) { return call("Detach", x); }

void assign(Value variable, Value value) {
  emit(variable.graph(), "Assign", {variable, cast(value, variable.type())}, {}, 0);
}

}  // namespace abele
