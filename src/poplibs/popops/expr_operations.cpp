#include "poplibs/popops/expr_operations.hpp"

#include <array>
#include <limits>
#include <numbers>

#include "poplibs/checks.hpp"

namespace abele::poplibs {
namespace {

using popops::expr::BinaryOpType;
using popops::expr::TernaryOpType;
using popops::expr::UnaryOpType;
using program::Expression;
using program::Opcode;
using Id = Expression::Id;

#define ABELE_NAME(ENUMERATOR, Name, function) #Name,
constexpr std::array unaryNames{ABELE_UNARY_OPERATIONS(ABELE_NAME)};
constexpr std::array binaryNames{ABELE_BINARY_OPERATIONS(ABELE_NAME)};
constexpr std::array ternaryNames{ABELE_TERNARY_OPERATIONS(ABELE_NAME)};
#undef ABELE_NAME

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Writes one operation on operands of `type`.
struct Writer {
  Expression& expression;
  DataType type;
  std::string_view caller;
  std::string_view name;

  void need(bool typeIsRight) const {
    check(typeIsRight, "{}: {} is not defined on {}", caller, name, poplarType(type));
  }

  template <class... Rest>
  Id apply(Opcode opcode, Id first, Rest... rest) const {
    need(accepts(opcode, expression[first].type));
    return expression.apply(opcode, {first, rest...});
  }

  template <class... Rest>
  Id logical(Opcode opcode, Rest... operands) const {
    need(type == DataType::BOOL);
    return apply(opcode, operands...);
  }

  Id number(double value, Id beside) const {
    return expression.constant(value, expression[beside].type);
  }
  Id inverse(Id x) const { return apply(Opcode::Divide, number(1, x), x); }
  Id rounded(Opcode opcode, Id x) const { return isInteger(type) ? x : apply(opcode, x); }

  // A formula of several opcodes goes between these two, so that it rounds once.
  Id wide(Id x) const {
    need(isFloat(type));
    return expression.cast(x, widened(poplarType(type)).dataType());
  }
  Id narrow(Id x) const { return expression.cast(x, type); }

  /// Erfc does not cancel in the negative tail, as 1 + erf does.
  Id geluErf(Id x) const {
    const Id tail =
        apply(Opcode::Erfc, apply(Opcode::Multiply, x, number(-std::numbers::sqrt2 / 2, x)));
    return apply(Opcode::Multiply, apply(Opcode::Multiply, x, number(0.5, x)), tail);
  }

  Id unary(UnaryOpType operation, Id x) const {
    using enum UnaryOpType;
    switch (operation) {
      case ABSOLUTE: return apply(Opcode::Abs, x);
      case NEGATE: return apply(Opcode::Negate, x);
      case INVERSE: return inverse(x);
      case SIGNUM: return apply(Opcode::Sign, x);
      case SQUARE: return apply(Opcode::Multiply, x, x);
      case SQRT:
        return narrow(
            apply(Opcode::Sqrt, isInteger(type) ? expression.cast(x, DataType::DOUBLE) : x));
      case RSQRT: return narrow(inverse(apply(Opcode::Sqrt, wide(x))));
      case CBRT: return apply(Opcode::Cbrt, x);
      case EXPONENT: return apply(Opcode::Exp, x);
      case EXPONENT2: return apply(Opcode::Exp2, x);
      case EXPONENT_MINUS_ONE: return apply(Opcode::Expm1, x);
      case LOGARITHM: return apply(Opcode::Log, x);
      case LOGARITHM_ONE_PLUS: return apply(Opcode::Log1p, x);
      case SIN: return apply(Opcode::Sin, x);
      case COS: return apply(Opcode::Cos, x);
      case TAN: return apply(Opcode::Tan, x);
      case ASIN: return apply(Opcode::Asin, x);
      case ACOS: return apply(Opcode::Acos, x);
      case ATAN: return apply(Opcode::Atan, x);
      case SINH: return apply(Opcode::Sinh, x);
      case COSH: return apply(Opcode::Cosh, x);
      case TANH: return apply(Opcode::Tanh, x);
      case ASINH: return apply(Opcode::Asinh, x);
      case ACOSH: return apply(Opcode::Acosh, x);
      case ATANH: return apply(Opcode::Atanh, x);
      case SIGMOID: return apply(Opcode::Sigmoid, x);
      case ERF: return apply(Opcode::Erf, x);
      case ERFC: return apply(Opcode::Erfc, x);
      case GELU_ERF: return narrow(geluErf(wide(x)));
      case CEIL: return rounded(Opcode::Ceil, x);
      case FLOOR: return rounded(Opcode::Floor, x);
      case TRUNC: return rounded(Opcode::Truncate, x);
      case ROUND: return rounded(Opcode::Round, x);
      case NEARBY_INT: return rounded(Opcode::RoundEven, x);
      case IS_FINITE:
      case IS_INF:
        need(isFloat(type));
        return apply(operation == IS_INF ? Opcode::Equal : Opcode::Less, apply(Opcode::Abs, x),
                     number(infinity, x));
      case IS_NAN: return apply(Opcode::NotEqual, x, x);
      case LOGICAL_NOT: return logical(Opcode::Not, x);
      case BITWISE_NOT: return apply(Opcode::Not, x);
      case POPCOUNT: return apply(Opcode::PopCount, x);
      case COUNT_LEADING_ZEROS: return apply(Opcode::LeadingZeros, x);
    }
    bug("a known unary operation");
  }

  Id binary(BinaryOpType operation, Id a, Id b) const {
    using enum BinaryOpType;
    switch (operation) {
      case ADD: return apply(Opcode::Add, a, b);
      case SUBTRACT: return apply(Opcode::Subtract, a, b);
      case MULTIPLY: return apply(Opcode::Multiply, a, b);
      case DIVIDE: return apply(Opcode::Divide, a, b);
      case REMAINDER: return apply(Opcode::Remainder, a, b);
      case POWER: return apply(Opcode::Power, a, b);
      case MINIMUM: return apply(Opcode::Min, a, b);
      case MAXIMUM: return apply(Opcode::Max, a, b);
      case ATAN2: return apply(Opcode::Atan2, a, b);
      case EQUAL: return apply(Opcode::Equal, a, b);
      case NOT_EQUAL: return apply(Opcode::NotEqual, a, b);
      case LESS_THAN: return apply(Opcode::Less, a, b);
      case LESS_THAN_EQUAL: return apply(Opcode::LessEqual, a, b);
      case GREATER_THAN: return apply(Opcode::Less, b, a);
      case GREATER_THAN_EQUAL: return apply(Opcode::LessEqual, b, a);
      case LOGICAL_AND: return logical(Opcode::And, a, b);
      case LOGICAL_OR: return logical(Opcode::Or, a, b);
      case LOGICAL_XOR: return logical(Opcode::Xor, a, b);
      case BITWISE_AND: return apply(Opcode::And, a, b);
      case BITWISE_OR: return apply(Opcode::Or, a, b);
      case BITWISE_XOR: return apply(Opcode::Xor, a, b);
      case BITWISE_XNOR: return apply(Opcode::Not, apply(Opcode::Xor, a, b));
      case SHIFT_LEFT: return apply(Opcode::ShiftLeft, a, b);
      case SHIFT_RIGHT: return apply(Opcode::ShiftRight, a, b);
      case SHIFT_RIGHT_SIGN_EXTEND: return apply(Opcode::ShiftRightSigned, a, b);
      case VARIANCE_TO_INV_STD_DEV:
        return narrow(inverse(apply(Opcode::Sqrt, apply(Opcode::Add, wide(a), wide(b)))));
      case INV_STD_DEV_TO_VARIANCE:
        return narrow(
            apply(Opcode::Subtract, inverse(apply(Opcode::Multiply, wide(a), wide(a))), wide(b)));
      case RANDOM: return apply(Opcode::Random, a, b);
    }
    bug("a known binary operation");
  }

  Id ternary(TernaryOpType operation, Id a, Id b, Id c) const {
    return operation == TernaryOpType::SELECT ? apply(Opcode::Select, c, a, b)
                                              : apply(Opcode::Min, apply(Opcode::Max, a, b), c);
  }
};

}  // namespace

std::string_view operationName(const ExprNode& node) {
  if (const auto* unary = node.as<UnaryOpType>()) return unaryNames[static_cast<int>(*unary)];
  if (const auto* binary = node.as<BinaryOpType>()) return binaryNames[static_cast<int>(*binary)];
  const auto* ternary = node.as<TernaryOpType>();
  return ternary != nullptr ? ternaryNames[static_cast<int>(*ternary)] : "Cast";
}

bool isTest(const ExprNode& node) {
  if (const auto* unary = node.as<UnaryOpType>()) {
    return *unary >= UnaryOpType::IS_FINITE && *unary <= UnaryOpType::IS_NAN;
  }
  const auto* binary = node.as<BinaryOpType>();
  return binary != nullptr && *binary >= BinaryOpType::EQUAL &&
         *binary <= BinaryOpType::GREATER_THAN_EQUAL;
}

Id applyOperation(const ExprNode& node, std::span<const Id> operands, Expression& expression,
                  std::string_view caller) {
  const Writer writer{expression, expression[operands[0]].type, caller, operationName(node)};
  if (const auto* unary = node.as<UnaryOpType>()) return writer.unary(*unary, operands[0]);
  if (const auto* binary = node.as<BinaryOpType>()) {
    return writer.binary(*binary, operands[0], operands[1]);
  }
  return writer.ternary(*node.as<TernaryOpType>(), operands[0], operands[1], operands[2]);
}

}  // namespace abele::poplibs
