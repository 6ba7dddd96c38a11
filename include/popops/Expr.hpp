#pragma once

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include "poplar/Type.hpp"
#include "popops/ExprOp.hpp"

namespace abele::poplibs {
struct ExprNode;
}

namespace popops::expr {

/// A formula over the elements of tensors, for popops::map. It is an immutable value that is cheap
/// to copy, and a part that occurs twice is computed once. The classes below only construct.
class Expr {
 public:
  std::unique_ptr<Expr> clone() const { return std::make_unique<Expr>(*this); }

  /// For Abele's own layers.
  const abele::poplibs::ExprNode& node() const { return *node_; }

 protected:
  explicit Expr(abele::poplibs::ExprNode node);

 private:
  std::shared_ptr<const abele::poplibs::ExprNode> node_;
};

/// A number, which takes the type of the operand beside it, or else of the output, or else its own
/// (FLOAT for a double). It keeps its full precision until then.
class Const : public Expr {
 public:
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Const(T value)
      : Const(static_cast<std::conditional_t<std::is_integral_v<T>, std::int64_t, double>>(value),
              std::is_integral_v<T> ? poplar::equivalent_device_type<T>().value : poplar::FLOAT) {}

 protected:
  Const(std::int64_t value, const poplar::Type& ownType);
  Const(double value, const poplar::Type& ownType);
};

class ConstHalf : public Const {
 public:
  ConstHalf(float value) : Const(double{static_cast<float>(abele::Half(value))}, poplar::HALF) {}
};

/// Any expression, or a plain number.
class Any : public Expr {
 public:
  Any(const Expr& expression) : Expr(expression) {}
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Any(T value) : Expr(Const(value)) {}
};

/// The element of the index'th tensor, counting from 1.
class PlaceHolder : public Expr {
 public:
  explicit PlaceHolder(unsigned index);
};

// NOLINTBEGIN(bugprone-reserved-identifier)
inline const PlaceHolder _1(1), _2(2), _3(3), _4(4), _5(5), _6(6), _7(7), _8(8), _9(9), _10(10),
    _11(11), _12(12), _13(13), _14(14), _15(15), _16(16), _17(17), _18(18), _19(19), _20(20);
// NOLINTEND(bugprone-reserved-identifier)

/// A float goes to an integer by truncating, and saturates, with NaN giving 0.
class Cast : public Expr {
 public:
  Cast(const Any& value, const poplar::Type& type);
};

class UnaryOp : public Expr {
 public:
  UnaryOp(UnaryOpType operation, const Any& a);
};

class BinaryOp : public Expr {
 public:
  BinaryOp(BinaryOpType operation, const Any& a, const Any& b);
};

class TernaryOp : public Expr {
 public:
  TernaryOp(TernaryOpType operation, const Any& a, const Any& b, const Any& c);
};

// Unary operations are functions: were Exp a class, C++ would make Exp(Exp(x)) mean Exp(x).
#define ABELE_UNARY(ENUMERATOR, Name, function) \
  inline Any Name(const Any& a) { return UnaryOp(UnaryOpType::ENUMERATOR, a); }
#define ABELE_BINARY(ENUMERATOR, Name, function)                                   \
  struct Name : BinaryOp {                                                         \
    Name(const Any& a, const Any& b) : BinaryOp(BinaryOpType::ENUMERATOR, a, b) {} \
  };
#define ABELE_TERNARY(ENUMERATOR, Name, function)          \
  struct Name : TernaryOp {                                \
    Name(const Any& a, const Any& b, const Any& c)         \
        : TernaryOp(TernaryOpType::ENUMERATOR, a, b, c) {} \
  };
ABELE_UNARY_OPERATIONS(ABELE_UNARY)
ABELE_BINARY_OPERATIONS(ABELE_BINARY)
ABELE_TERNARY_OPERATIONS(ABELE_TERNARY)
#undef ABELE_UNARY
#undef ABELE_BINARY
#undef ABELE_TERNARY

inline Any operator-(const Any& a) { return Neg(a); }
inline Any operator!(const Any& a) { return Not(a); }
inline Any operator~(const Any& a) { return BitwiseNot(a); }
inline Any operator+(const Any& a, const Any& b) { return Add(a, b); }
inline Any operator-(const Any& a, const Any& b) { return Sub(a, b); }
inline Any operator*(const Any& a, const Any& b) { return Mul(a, b); }
inline Any operator/(const Any& a, const Any& b) { return Divide(a, b); }
inline Any operator%(const Any& a, const Any& b) { return Rem(a, b); }
inline Any operator&(const Any& a, const Any& b) { return BitwiseAnd(a, b); }
inline Any operator|(const Any& a, const Any& b) { return BitwiseOr(a, b); }
inline Any operator^(const Any& a, const Any& b) { return BitwiseXor(a, b); }
inline Any operator<<(const Any& a, const Any& b) { return Shl(a, b); }
inline Any operator>>(const Any& a, const Any& b) { return Shr(a, b); }
inline Any operator&&(const Any& a, const Any& b) { return And(a, b); }
inline Any operator||(const Any& a, const Any& b) { return Or(a, b); }
inline Any operator==(const Any& a, const Any& b) { return Equal(a, b); }
inline Any operator!=(const Any& a, const Any& b) { return NotEqual(a, b); }
inline Any operator<(const Any& a, const Any& b) { return Lt(a, b); }
inline Any operator<=(const Any& a, const Any& b) { return Lte(a, b); }
inline Any operator>(const Any& a, const Any& b) { return Gt(a, b); }
inline Any operator>=(const Any& a, const Any& b) { return Gte(a, b); }

}  // namespace popops::expr
