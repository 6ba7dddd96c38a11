// The operations on Symbols. Each brings its operands to one type, and names an operator.

#include "abele/symbolic.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "train/losses/trace.hpp"

namespace abele::symbolic {
namespace {

using train::Trace;
using Symbols = std::vector<Symbol>;

/// As floats if one is a float, as booleans if all are and `least` is, and else as integers.
Symbols promoted(Symbols operands, DataType least) {
  DataType type = least;
  for (const Symbol& operand : operands) {
    if (operand.type() != DataType::BOOL && !isFloat(type))
      type = isFloat(operand.type()) ? DataType::FLOAT : DataType::INT64;
  }
  for (Symbol& operand : operands) operand = cast(operand, type);
  return operands;
}

Symbols alike(Symbols operands) { return promoted(std::move(operands), DataType::BOOL); }
Symbols numbers(Symbols operands) { return promoted(std::move(operands), DataType::INT64); }
Symbols floats(Symbols operands) { return promoted(std::move(operands), DataType::FLOAT); }

/// Outputs [N, 1, ...] and labels [N, ...] would broadcast to all pairs of samples, and train
/// without a word. An axis that has just been added, as in x[:, None] - x, is meant to do that.
Symbols matched(Symbols operands) {
  Trace& trace = Trace::current();
  const auto hasSamples = [&](const Symbol& x) {
    return !x.shape().empty() && x.shape().front() == trace.samples() && !trace.isConstant(x);
  };
  for (const Symbol& a : operands) {
    const Shape wide = a.shape();
    if (trace.samples() == 1 || wide.size() < 2 || wide[1] != 1 || !hasSamples(a) ||
        trace.isUnsqueezed(a))
      continue;
    for (const Symbol& b : operands) {
      const Shape narrow = b.shape();
      require(narrow.size() + 1 != wide.size() || !hasSamples(b),
              "in the loss function, the shapes {} and {} would pair each sample with all others; "
              "give both one shape, or if that is meant, give the second the shape {}",
              wide, narrow, concatenated({1}, narrow));
    }
  }
  return operands;
}

Symbol reduced(const std::string& type, const Symbols& x, const Shape& axes, bool keepAxes) {
  return op(type, x, {{"axes", axes}, {"keepdims", std::int64_t{keepAxes ? 1 : 0}}});
}

}  // namespace

Symbol::Symbol(Array array) : constant_(std::move(array)) {}
Shape Symbol::shape() const { return Trace::current().typeOf(*this).shape; }
DataType Symbol::type() const { return Trace::current().typeOf(*this).type; }

Symbol Symbol::operator[](const std::string& name) const {
  return Trace::current().named(*this, name);
}

Symbols op(const std::string& type, const Symbols& inputs, const Attributes& attributes,
           std::int64_t outputs) {
  return Trace::current().apply(type, inputs, attributes, outputs);
}

Symbol op(const std::string& type, const Symbols& inputs, const Attributes& attributes) {
  return op(type, inputs, attributes, 1).front();
}

Symbol operator-(const Symbol& x) { return op("Neg", numbers({x})); }
Symbol operator+(const Symbol& a, const Symbol& b) { return op("Add", numbers(matched({a, b}))); }
Symbol operator-(const Symbol& a, const Symbol& b) { return op("Sub", numbers(matched({a, b}))); }
Symbol operator*(const Symbol& a, const Symbol& b) { return op("Mul", numbers(matched({a, b}))); }
Symbol operator/(const Symbol& a, const Symbol& b) { return op("Div", floats(matched({a, b}))); }
Symbol pow(const Symbol& a, const Symbol& b) { return op("Pow", floats(matched({a, b}))); }
Symbol matMul(const Symbol& a, const Symbol& b) { return op("MatMul", floats({a, b})); }
Symbol maximum(const Symbol& a, const Symbol& b) { return op("Max", numbers(matched({a, b}))); }
Symbol minimum(const Symbol& a, const Symbol& b) { return op("Min", numbers(matched({a, b}))); }

Symbol operator==(const Symbol& a, const Symbol& b) { return op("Equal", alike(matched({a, b}))); }
Symbol operator!=(const Symbol& a, const Symbol& b) { return op("Not", {a == b}); }
Symbol operator<(const Symbol& a, const Symbol& b) { return op("Less", numbers(matched({a, b}))); }
Symbol operator<=(const Symbol& a, const Symbol& b) {
  return op("LessOrEqual", numbers(matched({a, b})));
}
Symbol operator>(const Symbol& a, const Symbol& b) { return b < a; }
Symbol operator>=(const Symbol& a, const Symbol& b) { return b <= a; }
Symbol operator!(const Symbol& x) { return op("Not", {x}); }
Symbol operator&(const Symbol& a, const Symbol& b) { return op("And", matched({a, b})); }
Symbol operator|(const Symbol& a, const Symbol& b) { return op("Or", matched({a, b})); }

Symbol where(const Symbol& condition, const Symbol& a, const Symbol& b) {
  matched({condition, a, b});
  const Symbols choices = alike({a, b});
  return op("Where", {cast(condition, DataType::BOOL), choices[0], choices[1]});
}

Symbol abs(const Symbol& x) { return op("Abs", numbers({x})); }
Symbol exp(const Symbol& x) { return op("Exp", floats({x})); }
Symbol log(const Symbol& x) { return op("Log", floats({x})); }
Symbol log1p(const Symbol& x) { return op("ai.graphcore.Log1p", floats({x})); }
Symbol sqrt(const Symbol& x) { return op("Sqrt", floats({x})); }
Symbol tanh(const Symbol& x) { return op("Tanh", floats({x})); }
Symbol relu(const Symbol& x) { return op("Relu", floats({x})); }
Symbol sigmoid(const Symbol& x) { return op("Sigmoid", floats({x})); }
Symbol softplus(const Symbol& x) { return op("Softplus", floats({x})); }

Symbol clip(const Symbol& x, const Symbol& least, const Symbol& most) {
  return op("Clip", numbers(matched({x, least, most})));
}

Symbol softmax(const Symbol& x, std::int64_t axis) {
  return op("Softmax", floats({x}), {{"axis", axis}});
}

Symbol logSoftmax(const Symbol& x, std::int64_t axis) {
  return op("LogSoftmax", floats({x}), {{"axis", axis}});
}

Symbol stopGradient(const Symbol& x) { return op("ai.graphcore.Detach", {x}); }
Symbol cast(const Symbol& x, DataType type) { return Trace::current().converted(x, type); }

Symbol sum(const Symbol& x, const Shape& axes, bool keepAxes) {
  return reduced("ReduceSum", numbers({x}), axes, keepAxes);
}

Symbol mean(const Symbol& x, const Shape& axes, bool keepAxes) {
  return reduced("ReduceMean", floats({x}), axes, keepAxes);
}

Symbol max(const Symbol& x, const Shape& axes, bool keepAxes) {
  return reduced("ReduceMax", numbers({x}), axes, keepAxes);
}

Symbol min(const Symbol& x, const Shape& axes, bool keepAxes) {
  return reduced("ReduceMin", numbers({x}), axes, keepAxes);
}

Symbol logSumExp(const Symbol& x, const Shape& axes, bool keepAxes) {
  return reduced("ReduceLogSumExp", floats({x}), axes, keepAxes);
}

Symbol argMax(const Symbol& x, std::int64_t axis, bool keepAxis) {
  return op("ArgMax", numbers({x}), {{"axis", axis}, {"keepdims", std::int64_t{keepAxis ? 1 : 0}}});
}

Symbol reshape(const Symbol& x, const Shape& shape) {
  return op("Reshape", {x}, {{"shape", shape}, {"allowzero", std::int64_t{1}}});
}

Symbol transpose(const Symbol& x, const Shape& order) {
  return op("Transpose", {x}, order.empty() ? Attributes() : Attributes{{"perm", order}});
}

Symbol unsqueeze(const Symbol& x, std::int64_t axis) {
  return op("Unsqueeze", {x}, {{"axes", Shape{axis}}});
}

Symbol slice(const Symbol& x, std::int64_t axis, std::int64_t begin, std::int64_t end,
             std::int64_t step) {
  return op("Slice", {x},
            {{"axes", Shape{axis}},
             {"starts", Shape{begin}},
             {"ends", Shape{end}},
             {"steps", Shape{step}}});
}

Symbol concat(const Symbols& parts, std::int64_t axis) {
  return op("Concat", alike(parts), {{"axis", axis}});
}

Symbol take(const Symbol& x, const Symbol& indices, std::int64_t axis) {
  return op("Gather", {x, cast(indices, DataType::INT64)}, {{"axis", axis}});
}

Symbol takeAlong(const Symbol& x, const Symbol& indices, std::int64_t axis) {
  require(x.shape().size() == indices.shape().size(),
          "in the loss function, indices into {} need as many axes, but have the shape {}",
          x.shape(), indices.shape());
  return op("ai.abele.Take", {x, cast(indices, DataType::INT64)}, {{"axis", axis}});
}

Symbol oneHot(const Symbol& labels, std::int64_t classes) {
  require(classes > 0, "in the loss function, one-hot labels cannot have {} classes", classes);
  const Symbol all = op("Range", {0, classes, 1});
  // Looking a label up refuses one beyond the last class, which would otherwise go unlearnt.
  const Symbol checked = where(labels < 0, -1, take(all, maximum(labels, 0)));
  return cast(unsqueeze(checked, -1) == all, DataType::FLOAT);
}

}  // namespace abele::symbolic
