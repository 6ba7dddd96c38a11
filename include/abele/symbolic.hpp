// A loss of your own, written with operators on symbolic values. docs/losses.md has examples.

#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <type_traits>
#include <vector>

#include "abele/array.hpp"
#include "abele/onnx_model.hpp"

namespace abele {

namespace train {
class Trace;
}

namespace symbolic {

/// A tensor that has a shape, but no values until a step runs. Shapes broadcast as in NumPy, and
/// booleans become integers, and integers floats, where an operation needs that.
///
/// It is valid only until the loss function that it was made in returns. Any later use throws an
/// Error, as do operands that do not fit.
class Symbol {
 public:
  /// An optional input of an operator that is left out.
  Symbol() = default;
  /// A constant. Floats take the type that the loss is computed in.
  Symbol(Array array);
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Symbol(Number number) : Symbol(Array::of({}, std::vector{static_cast<Stored<Number>>(number)})) {}

  Shape shape() const;
  DataType type() const;

  /// Of a loss function's arguments only: another output of the model, or array of the data.
  Symbol operator[](const std::string& name) const;
  /// Use `slice` or `take`. An index of 0 would otherwise pass for a null name.
  Symbol operator[](std::int64_t) const = delete;

  /// It has no value to branch on. Use `where`.
  explicit operator bool() const = delete;

 private:
  friend class train::Trace;

  template <class Number>
  using Stored =
      std::conditional_t<std::is_floating_point_v<Number>, double,
                         std::conditional_t<std::is_same_v<Number, bool>, bool, std::int64_t>>;

  Array constant_;
  /// The call of a loss function that made it, and its place among the values of that call.
  std::uint64_t call_ = 0;
  std::int64_t index_ = 0;
};

/// Any operator of ONNX, in its newest version, such as op("Elu", {x}, {{"alpha", 0.5}}). Its
/// inputs' types are left as they are. One of another domain is named as "com.microsoft.FastGelu".
Symbol op(const std::string& type, const std::vector<Symbol>& inputs,
          const Attributes& attributes = {});
/// The same, for an operator with several outputs.
std::vector<Symbol> op(const std::string& type, const std::vector<Symbol>& inputs,
                       const Attributes& attributes, std::int64_t outputs);

Symbol operator-(const Symbol& x);
Symbol operator+(const Symbol& a, const Symbol& b);
Symbol operator-(const Symbol& a, const Symbol& b);
Symbol operator*(const Symbol& a, const Symbol& b);
/// Of integers too it gives floats.
Symbol operator/(const Symbol& a, const Symbol& b);
Symbol pow(const Symbol& a, const Symbol& b);
Symbol matMul(const Symbol& a, const Symbol& b);
Symbol maximum(const Symbol& a, const Symbol& b);
Symbol minimum(const Symbol& a, const Symbol& b);

Symbol operator==(const Symbol& a, const Symbol& b);
Symbol operator!=(const Symbol& a, const Symbol& b);
Symbol operator<(const Symbol& a, const Symbol& b);
Symbol operator<=(const Symbol& a, const Symbol& b);
Symbol operator>(const Symbol& a, const Symbol& b);
Symbol operator>=(const Symbol& a, const Symbol& b);
// These three take booleans.
Symbol operator!(const Symbol& x);
Symbol operator&(const Symbol& a, const Symbol& b);
Symbol operator|(const Symbol& a, const Symbol& b);
Symbol where(const Symbol& condition, const Symbol& a, const Symbol& b);

Symbol abs(const Symbol& x);
Symbol exp(const Symbol& x);
Symbol log(const Symbol& x);
Symbol log1p(const Symbol& x);
Symbol sqrt(const Symbol& x);
Symbol tanh(const Symbol& x);
Symbol relu(const Symbol& x);
Symbol sigmoid(const Symbol& x);
Symbol softplus(const Symbol& x);
Symbol clip(const Symbol& x, const Symbol& least, const Symbol& most);
Symbol softmax(const Symbol& x, std::int64_t axis = -1);
Symbol logSoftmax(const Symbol& x, std::int64_t axis = -1);
/// The same value, through which no gradient flows.
Symbol stopGradient(const Symbol& x);
/// Any float type stands for the one that the loss is computed in.
Symbol cast(const Symbol& x, DataType type);

// Over these axes, or with none over all.
Symbol sum(const Symbol& x, const Shape& axes = {}, bool keepAxes = false);
Symbol mean(const Symbol& x, const Shape& axes = {}, bool keepAxes = false);
Symbol max(const Symbol& x, const Shape& axes = {}, bool keepAxes = false);
Symbol min(const Symbol& x, const Shape& axes = {}, bool keepAxes = false);
Symbol logSumExp(const Symbol& x, const Shape& axes = {}, bool keepAxes = false);
Symbol argMax(const Symbol& x, std::int64_t axis, bool keepAxis = false);

/// One size may be -1.
Symbol reshape(const Symbol& x, const Shape& shape);
/// With no order given, the axes are reversed.
Symbol transpose(const Symbol& x, const Shape& order = {});
/// Adds an axis of size 1.
Symbol unsqueeze(const Symbol& x, std::int64_t axis);
/// As x[begin:end:step] along one axis. Negative places count from the end.
Symbol slice(const Symbol& x, std::int64_t axis, std::int64_t begin,
             std::int64_t end = std::numeric_limits<std::int64_t>::max(), std::int64_t step = 1);
Symbol concat(const std::vector<Symbol>& parts, std::int64_t axis = 0);

// An index that is out of range is an Error when the step runs.

/// As numpy.take. So take(weights, labels) gives each label its class's weight.
Symbol take(const Symbol& x, const Symbol& indices, std::int64_t axis = 0);
/// As numpy.take_along_axis, or PyTorch's gather.
Symbol takeAlong(const Symbol& x, const Symbol& indices, std::int64_t axis);
/// Floats, with a new last axis. A negative label, such as -100, gives zeros.
Symbol oneHot(const Symbol& labels, std::int64_t classes);

}  // namespace symbolic

/// Returns the loss of a batch, as one number. `output` is the model's only output and `labels` is
/// the data's array of that name. `output["name"]` and `labels["name"]` give the others. All have
/// the samples on their first axis.
///
/// It is not called for each step, but once for each number of samples that a call of the Trainer
/// has to consider. What it does is compiled.
using LossFunction =
    std::function<symbolic::Symbol(const symbolic::Symbol& output, const symbolic::Symbol& labels)>;

}  // namespace abele
