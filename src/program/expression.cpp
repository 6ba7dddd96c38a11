#include "program/expression.hpp"

#include <algorithm>
#include <bit>

#include "core/element_types.hpp"
#include "core/error.hpp"

namespace abele::program {
namespace {

enum class Domain { Any, Number, Float, Integer, Bits, Uint64 };

struct Signature {
  Opcode opcode;
  std::string_view name;
  int arity;
  Domain domain;
};

constexpr auto signatures = std::to_array<Signature>({
    {Opcode::Input, "Input", 0, Domain::Any},
    {Opcode::Constant, "Constant", 0, Domain::Any},
    {Opcode::Cast, "Cast", 1, Domain::Any},
    {Opcode::Abs, "Abs", 1, Domain::Number},
    {Opcode::Negate, "Negate", 1, Domain::Number},
    {Opcode::Sign, "Sign", 1, Domain::Number},
    {Opcode::Add, "Add", 2, Domain::Number},
    {Opcode::Subtract, "Subtract", 2, Domain::Number},
    {Opcode::Multiply, "Multiply", 2, Domain::Number},
    {Opcode::Divide, "Divide", 2, Domain::Number},
    {Opcode::Remainder, "Remainder", 2, Domain::Number},
    {Opcode::Power, "Power", 2, Domain::Number},
    {Opcode::Min, "Min", 2, Domain::Any},
    {Opcode::Max, "Max", 2, Domain::Any},
    {Opcode::Sqrt, "Sqrt", 1, Domain::Float},
    {Opcode::Cbrt, "Cbrt", 1, Domain::Float},
    {Opcode::Exp, "Exp", 1, Domain::Float},
    {Opcode::Exp2, "Exp2", 1, Domain::Float},
    {Opcode::Expm1, "Expm1", 1, Domain::Float},
    {Opcode::Log, "Log", 1, Domain::Float},
    {Opcode::Log1p, "Log1p", 1, Domain::Float},
    {Opcode::Sin, "Sin", 1, Domain::Float},
    {Opcode::Cos, "Cos", 1, Domain::Float},
    {Opcode::Tan, "Tan", 1, Domain::Float},
    {Opcode::Asin, "Asin", 1, Domain::Float},
    {Opcode::Acos, "Acos", 1, Domain::Float},
    {Opcode::Atan, "Atan", 1, Domain::Float},
    {Opcode::Atan2, "Atan2", 2, Domain::Float},
    {Opcode::Sinh, "Sinh", 1, Domain::Float},
    {Opcode::Cosh, "Cosh", 1, Domain::Float},
    {Opcode::Tanh, "Tanh", 1, Domain::Float},
    {Opcode::Asinh, "Asinh", 1, Domain::Float},
    {Opcode::Acosh, "Acosh", 1, Domain::Float},
    {Opcode::Atanh, "Atanh", 1, Domain::Float},
    {Opcode::Sigmoid, "Sigmoid", 1, Domain::Float},
    {Opcode::Erf, "Erf", 1, Domain::Float},
    {Opcode::Erfc, "Erfc", 1, Domain::Float},
    {Opcode::Ceil, "Ceil", 1, Domain::Float},
    {Opcode::Floor, "Floor", 1, Domain::Float},
    {Opcode::Truncate, "Truncate", 1, Domain::Float},
    {Opcode::Round, "Round", 1, Domain::Float},
    {Opcode::RoundEven, "RoundEven", 1, Domain::Float},
    {Opcode::Equal, "Equal", 2, Domain::Any},
    {Opcode::NotEqual, "NotEqual", 2, Domain::Any},
    {Opcode::Less, "Less", 2, Domain::Any},
    {Opcode::LessEqual, "LessEqual", 2, Domain::Any},
    {Opcode::Not, "Not", 1, Domain::Bits},
    {Opcode::And, "And", 2, Domain::Bits},
    {Opcode::Or, "Or", 2, Domain::Bits},
    {Opcode::Xor, "Xor", 2, Domain::Bits},
    {Opcode::ShiftLeft, "ShiftLeft", 2, Domain::Integer},
    {Opcode::ShiftRight, "ShiftRight", 2, Domain::Integer},
    {Opcode::ShiftRightSigned, "ShiftRightSigned", 2, Domain::Integer},
    {Opcode::PopCount, "PopCount", 1, Domain::Integer},
    {Opcode::LeadingZeros, "LeadingZeros", 1, Domain::Integer},
    {Opcode::Random, "Random", 2, Domain::Uint64},
    {Opcode::Select, "Select", 3, Domain::Any},
});
static_assert(signatures.size() == static_cast<std::size_t>(Opcode::Select) + 1 &&
              std::ranges::is_sorted(signatures, {}, &Signature::opcode));

const Signature& signature(Opcode opcode) { return signatures[static_cast<std::size_t>(opcode)]; }

bool isComparison(Opcode opcode) { return opcode >= Opcode::Equal && opcode <= Opcode::LessEqual; }

template <class Value>
Expression::Node constantNode(Value value, DataType type) {
  const std::int64_t immediate = withElementType(type, [value]<class T>() {
    const T held = convert<T>(value);
    if constexpr (std::is_integral_v<T>) {
      return convert<std::int64_t>(held);
    } else {
      return std::bit_cast<std::int64_t>(convert<double>(held));
    }
  });
  return {.opcode = Opcode::Constant, .type = type, .immediate = immediate};
}

}  // namespace

std::string_view toString(Opcode opcode) { return signature(opcode).name; }

int arity(Opcode opcode) { return signature(opcode).arity; }

bool accepts(Opcode opcode, DataType type) {
  switch (signature(opcode).domain) {
    case Domain::Any: return true;
    case Domain::Number: return type != DataType::BOOL;
    case Domain::Float: return isFloat(type);
    case Domain::Integer: return isInteger(type);
    case Domain::Bits: return !isFloat(type);
    case Domain::Uint64: return type == DataType::UINT64;
  }
  bug("a known domain");
}

double Expression::Node::real() const { return std::bit_cast<double>(immediate); }

Expression::Id Expression::input(std::int64_t index, DataType type) {
  return add({.opcode = Opcode::Input, .type = type, .immediate = index});
}

Expression::Id Expression::constant(double value, DataType type) {
  return add(constantNode(value, type));
}

Expression::Id Expression::integer(std::int64_t value, DataType type) {
  return add(constantNode(value, type));
}

Expression::Id Expression::cast(Id value, DataType type) {
  return nodes_[value].type == type ? value : add({Opcode::Cast, type, {value}});
}

Expression::Id Expression::apply(Opcode opcode, std::span<const Id> operands) {
  expect(opcode > Opcode::Cast && std::ssize(operands) == arity(opcode), "an operand each");
  const DataType type = nodes_[operands.back()].type;
  expect(accepts(opcode, type), "operands of a type that the operation takes");
  Node node{opcode, isComparison(opcode) ? DataType::BOOL : type};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const bool isCondition = opcode == Opcode::Select && i == 0;
    expect(nodes_[operands[i]].type == (isCondition ? DataType::BOOL : type), "matching types");
    node.operands[i] = operands[i];
  }
  return add(node);
}

Expression::Id Expression::add(const Node& node) {
  const auto id = static_cast<Id>(std::ranges::find(nodes_, node) - nodes_.begin());
  if (id == std::ssize(nodes_)) nodes_.push_back(node);
  return id;
}

std::vector<bool> Expression::neededBy(std::span<const Id> roots) const {
  std::vector<bool> needed(nodes_.size());
  for (const Id root : roots) needed[root] = true;
  for (std::size_t id = nodes_.size(); id-- > 0;) {
    if (!needed[id]) continue;
    for (int i = 0; i < arity(nodes_[id].opcode); ++i) needed[nodes_[id].operands[i]] = true;
  }
  return needed;
}

}  // namespace abele::program
