#pragma once

// Every element-wise operation, as X(enumerator, name in popops::expr, function in popops).
// Operands share one type, which is the result's too, except that tests give BOOL.
// A 16-bit float is computed in float and rounded after each operation. Integers wrap.

// clang-format off
#define ABELE_UNARY_OPERATIONS(X)                                  \
  X(ABSOLUTE, Abs, abs)                                            \
  X(NEGATE, Neg, neg)                                              \
  X(INVERSE, Inv, inv)                                             \
  X(SIGNUM, Signum, signum)                                        \
  X(SQUARE, Square, square)                                        \
  X(SQRT, Sqrt, sqrt)                                              \
  X(RSQRT, Rsqrt, rsqrt)                                           \
  X(CBRT, Cbrt, cbrt)                                              \
  X(EXPONENT, Exp, exp)                                            \
  X(EXPONENT2, Exp2, exp2)                                         \
  X(EXPONENT_MINUS_ONE, Expm1, expm1)                              \
  X(LOGARITHM, Log, log)                                           \
  X(LOGARITHM_ONE_PLUS, Log1p, log1p)                              \
  X(SIN, Sin, sin)                                                 \
  X(COS, Cos, cos)                                                 \
  X(TAN, Tan, tan)                                                 \
  X(ASIN, Asin, asin)                                              \
  X(TANH, Tanh, tanh)                                              \
  X(SIGMOID, Sigmoid, sigmoid)                                     \
  X(ERF, Erf, erf)                                                 \
  X(GELU_ERF, GeluErf, geluErf)                                    \
  X(CEIL, Ceil, ceil)                                              \
  X(FLOOR, Floor, floor)                                           \
  X(TRUNC, Trunc, trunc)                                           \
  X(ROUND, Round, round) /* Ties go away from zero. */             \
  X(NEARBY_INT, NearbyInt, nearbyint) /* Ties go to even. */       \
  X(IS_FINITE, IsFinite, isFinite)                                 \
  X(IS_INF, IsInf, isInf)                                          \
  X(IS_NAN, IsNaN, isNaN)                                          \
  X(LOGICAL_NOT, Not, logicalNot)                                  \
  X(BITWISE_NOT, BitwiseNot, bitwiseNot)                           \
  X(POPCOUNT, Popcount, popcount)                                  \
  X(COUNT_LEADING_ZEROS, CountLeadingZeros, countLeadingZeros)     \
  /* Abele's additions. */                                         \
  X(ACOS, Acos, acos)                                              \
  X(ATAN, Atan, atan)                                              \
  X(SINH, Sinh, sinh)                                              \
  X(COSH, Cosh, cosh)                                              \
  X(ASINH, Asinh, asinh)                                           \
  X(ACOSH, Acosh, acosh)                                           \
  X(ATANH, Atanh, atanh)                                           \
  X(ERFC, Erfc, erfc)

#define ABELE_BINARY_OPERATIONS(X)                                                      \
  X(ADD, Add, add)                                                                      \
  X(SUBTRACT, Sub, sub)                                                                 \
  X(MULTIPLY, Mul, mul)                                                                 \
  X(DIVIDE, Divide, div) /* Integers truncate, and give 0 for a zero divisor. */        \
  X(REMAINDER, Rem, rem) /* Has the dividend's sign. */                                 \
  X(POWER, Pow, pow)                                                                    \
  X(MINIMUM, Min, min) /* Min and Max pass a NaN on. */                                 \
  X(MAXIMUM, Max, max)                                                                  \
  X(ATAN2, Atan2, atan2)                                                                \
  X(EQUAL, Equal, eq)                                                                   \
  X(NOT_EQUAL, NotEqual, neq)                                                           \
  X(LESS_THAN, Lt, lt)                                                                  \
  X(LESS_THAN_EQUAL, Lte, lteq)                                                         \
  X(GREATER_THAN, Gt, gt)                                                               \
  X(GREATER_THAN_EQUAL, Gte, gteq)                                                      \
  X(LOGICAL_AND, And, logicalAnd)                                                       \
  X(LOGICAL_OR, Or, logicalOr)                                                          \
  X(BITWISE_AND, BitwiseAnd, bitwiseAnd)                                                \
  X(BITWISE_OR, BitwiseOr, bitwiseOr)                                                   \
  X(BITWISE_XOR, BitwiseXor, bitwiseXor)                                                \
  X(BITWISE_XNOR, BitwiseXnor, bitwiseXnor)                                             \
  X(SHIFT_LEFT, Shl, shiftLeft)                                                         \
  X(SHIFT_RIGHT, Shr, shiftRight) /* Shifts zeros in. */                                \
  X(SHIFT_RIGHT_SIGN_EXTEND, ShrSE, shiftRightSignExtend)                               \
  X(VARIANCE_TO_INV_STD_DEV, VarianceToInvStdDev, varianceToInvStdDev) /* (v, eps) */   \
  X(INV_STD_DEV_TO_VARIANCE, InvStdDevToVariance, invStdDevToVariance) /* (s, eps) */   \
  /* Abele's additions. Random takes a 64-bit key and counter to 64 bits of Philox. */  \
  X(LOGICAL_XOR, Xor, logicalXor)                                                       \
  X(RANDOM, Random, randomBits)

#define ABELE_TERNARY_OPERATIONS(X)                                \
  X(CLAMP, Clamp, clamp) /* (x, lowest, highest) */                \
  X(SELECT, Select, select) /* (if true, if false, condition) */
// clang-format on

namespace popops::expr {

#define ABELE_ENUMERATOR(ENUMERATOR, Name, function) ENUMERATOR,
enum class UnaryOpType { ABELE_UNARY_OPERATIONS(ABELE_ENUMERATOR) };
enum class BinaryOpType { ABELE_BINARY_OPERATIONS(ABELE_ENUMERATOR) };
enum class TernaryOpType { ABELE_TERNARY_OPERATIONS(ABELE_ENUMERATOR) };
#undef ABELE_ENUMERATOR

}  // namespace popops::expr
