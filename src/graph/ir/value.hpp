// How operators, gradients and transforms are written: as formulas over Values.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "abele/onnx_model.hpp"
#include "core/shape.hpp"
#include "popart/graph.hpp"

namespace abele {

using popart::Graph;
using popart::Op;
using popart::TensorId;
using popart::TensorInfo;
using popart::TensorType;

/// A list that one item converts to, since most operators have one output.
template <class T>
struct Several : std::vector<T> {
  using std::vector<T>::vector;
  Several(T one) : std::vector<T>{std::move(one)} {}
  Several(std::vector<T> all) : std::vector<T>(std::move(all)) {}
};

/// A tensor of a graph, or none.
class Value {
 public:
  Value() = default;
  Value(popart::Tensor* tensor) : tensor_(tensor) {}

  explicit operator bool() const { return tensor_ != nullptr; }
  popart::Tensor* get() const { return tensor_; }
  popart::Tensor* operator->() const { return tensor_; }
  bool operator==(const Value&) const = default;

  Graph& graph() const { return tensor_->getGraph(); }
  const TensorInfo& info() const { return tensor_->info; }
  DataType type() const { return info().dataType(); }
  const Shape& shape() const { return info().shape(); }
  std::int64_t rank() const { return info().rank(); }
  std::int64_t size() const { return info().nelms(); }
  /// Of the axes from `begin` up to `end`.
  Shape sizes(std::int64_t begin, std::int64_t end) const {
    return pick(shape(), axisRange(begin, end));
  }

  /// The op that makes it, if that has this type.
  const Op* producer(std::string_view type) const;
  /// Those of the op that makes it, or else the graph's current ones.
  const Op::Settings& settings() const {
    return tensor_->hasProducer() ? tensor_->getProducer()->settings : graph().currentSettings;
  }
  /// Its value, if it is a Const of one element.
  std::optional<double> scalar() const;

 private:
  popart::Tensor* tensor_ = nullptr;
};

using Values = Several<Value>;
using TensorSet = std::unordered_set<const popart::Tensor*>;

/// While it lives, new ops start with these settings.
class SettingsScope {
 public:
  explicit SettingsScope(Op::Settings settings)
      : graph_(*settings.graph),
        outer_(std::exchange(graph_.currentSettings, std::move(settings))) {}
  SettingsScope(const SettingsScope&) = delete;
  SettingsScope& operator=(const SettingsScope&) = delete;
  ~SettingsScope() { graph_.currentSettings = std::move(outer_); }

 private:
  Graph& graph_;
  Op::Settings outer_;
};

/// Applies the newest definition of an operator, which adds an op or expands into several. The name
/// is for a typed function to give, here or in functions.hpp, unless a file gives it.
Values emit(Graph& graph, std::string_view type, const Values& inputs, Attributes attributes = {},
            std::int64_t outputCount = 1);
/// The same, for an operator with one output and at least one input.
Value call(std::string_view type, const Values& inputs, Attributes attributes = {});
/// The same, for a primitive that only its own file uses.
Values emit(Graph& graph, const Operator& definition, const Values& inputs,
            Attributes attributes = {}, std::int64_t outputCount = 1);
Value call(const Operator& definition, const Values& inputs, Attributes attributes = {});

/// Gives the value this id: itself if it is anonymous, and otherwise an Identity of it.
Value named(Value value, const TensorId& id);
/// Makes `replacement` take over the name and the consumers of `old`.
void replace(Value old, Value replacement);
/// Makes the op read `replacement` wherever it reads `old`.
void redirect(Op& op, Value old, Value replacement);

Value constant(Graph& graph, const Array& data);
/// A constant of rank 0.
Value scalar(Graph& graph, DataType type, double value);
Value scalarLike(Value model, double value);
/// A constant that takes the memory of one element.
Value filled(Graph& graph, const TensorInfo& info, double value);
Value zerosLike(Value model);

// These broadcast as NumPy does, and a number takes the other operand's type.
Value operator-(Value x);
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
inline Value operator+(Value a, double b) { return a + scalarLike(a, b); }
inline Value operator-(Value a, double b) { return a - scalarLike(a, b); }
inline Value operator*(Value a, double b) { return b == 1 ? a : a * scalarLike(a, b); }
inline Value operator/(Value a, double b) { return b == 1 ? a : a / scalarLike(a, b); }
inline Value operator+(double a, Value b) { return b + a; }
inline Value operator-(double a, Value b) { return scalarLike(b, a) - b; }
inline Value operator*(double a, Value b) { return b * a; }
inline Value operator/(double a, Value b) { return scalarLike(b, a) / b; }
Value equal(Value a, Value b);
Value less(Value a, Value b);
inline Value equal(Value a, double b) { return equal(a, scalarLike(a, b)); }
inline Value less(Value a, double b) { return less(a, scalarLike(a, b)); }
inline Value less(double a, Value b) { return less(scalarLike(b, a), b); }
Value where(Value condition, Value a, Value b);
inline Value where(Value condition, Value a, double b) {
  return where(condition, a, scalarLike(a, b));
}
inline Value where(Value condition, double a, Value b) {
  return where(condition, scalarLike(b, a), b);
}
Value maximum(Value a, Value b);
Value minimum(Value a, Value b);
Value sqrt(Value x);
Value exp(Value x);
Value log(Value x);
Value abs(Value x);

// These return their argument where they would change nothing.
Value cast(Value x, DataType type);
/// As FLOAT if it is a 16-bit float.
Value widen(Value x);
Value reshape(Value x, const Shape& shape);
Value transpose(Value x, const Axes& permutation);
Value expand(Value x, const Shape& shape);
Value slice(Value x, std::int64_t axis, std::int64_t begin, std::int64_t end);
Value concat(const Values& parts, std::int64_t axis);

/// These keep the axes, with size 1.
Value sum(Value x, const Axes& axes);
Value mean(Value x, const Axes& axes);
/// Of rank 0.
Value sumAll(Value x);
/// Undoes broadcasting, by summing.
Value sumTo(Value x, const Shape& shape);

/// INT64 0, 1, 2, ... along one axis of a shape of this rank, whose other axes have size 1.
Value iota(Graph& graph, std::int64_t count, std::int64_t axis = 0, std::int64_t rank = 1);
/// The same value, through which no gradient flows.
Value detach(Value x);
/// Overwrites a Variable, once all that read it have done so. The value is cast to its type.
void assign(Value variable, Value value);

}  // namespace abele
