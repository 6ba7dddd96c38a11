#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "abele/data_type.hpp"

namespace abele::program {

/// An element-wise operation. Operands share one type, which is the result's too, except as noted.
///
/// A 16-bit float is computed in float and rounded after each operation. Integers wrap.
enum class Opcode : std::uint8_t {
  Input,
  Constant,
  /// To the node's type, as abele::convert defines it.
  Cast,

  // Numbers of any type.
  Abs,
  Negate,
  Sign,
  Add,
  Subtract,
  Multiply,
  /// Integers truncate, and give 0 for a zero divisor.
  Divide,
  /// Has the dividend's sign. Integers give 0 for a zero divisor.
  Remainder,
  Power,
  /// Min and Max pass a NaN on, from either side.
  Min,
  Max,

  // Floats only.
  Sqrt,
  Cbrt,
  Exp,
  Exp2,
  Expm1,
  Log,
  Log1p,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Atan2,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Sigmoid,
  Erf,
  Erfc,
  Ceil,
  Floor,
  Truncate,
  /// Ties go away from zero.
  Round,
  RoundEven,

  // Any type in, BOOL out.
  Equal,
  NotEqual,
  Less,
  LessEqual,

  // Logical on BOOL, and bitwise on integers.
  Not,
  And,
  Or,
  Xor,

  // Integers only. A shift by the type's width or more, or by a negative count, shifts all out.
  ShiftLeft,
  ShiftRight,
  ShiftRightSigned,
  PopCount,
  LeadingZeros,
  /// (UINT64 key, UINT64 counter): the first two words of Philox4x32-10, the first one low.
  Random,

  /// (BOOL condition, if true, if false).
  Select,
};

std::string_view toString(Opcode opcode);
int arity(Opcode opcode);
/// Whether the operation is defined on values of this type.
bool accepts(Opcode opcode, DataType type);

/// A formula over the elements of a Map's inputs. Equal subexpressions are one node.
class Expression {
 public:
  /// A position in nodes().
  using Id = std::int32_t;

  struct Node {
    Opcode opcode;
    DataType type;
    /// Earlier nodes; the first arity(opcode) count.
    std::array<Id, 3> operands{};
    /// An Input's index, an integer or BOOL Constant's value, or a float Constant's bits as a
    /// double.
    std::int64_t immediate = 0;

    /// A float Constant's value, which its type holds exactly.
    double real() const;
    bool operator==(const Node&) const = default;
  };

  Id input(std::int64_t index, DataType type);
  /// Constants are converted to `type` as by Cast.
  Id constant(double value, DataType type);
  Id integer(std::int64_t value, DataType type);
  Id cast(Id value, DataType type);
  /// The caller has checked the types with accepts().
  Id apply(Opcode opcode, std::span<const Id> operands);
  Id apply(Opcode opcode, std::initializer_list<Id> operands) {
    return apply(opcode, std::span(operands));
  }
  /// From now on that node is a new input. Its operands may be left unused.
  void replaceByInput(Id node, std::int64_t index) {
    nodes_[node] = {.opcode = Opcode::Input, .type = nodes_[node].type, .immediate = index};
  }

  /// Copies what `roots` need of another expression, whose input i becomes node `inputs(i)`.
  /// Returns the copies of the roots.
  template <class Inputs>
  std::vector<Id> splice(const Expression& other, std::span<const Id> roots, Inputs inputs) {
    const std::vector<bool> needed = other.neededBy(roots);
    std::vector<Id> copies(other.nodes_.size());
    for (std::size_t id = 0; id < copies.size(); ++id) {
      if (!needed[id]) continue;
      Node node = other.nodes_[id];
      for (int i = 0; i < arity(node.opcode); ++i) node.operands[i] = copies[node.operands[i]];
      copies[id] = node.opcode == Opcode::Input ? inputs(node.immediate) : add(node);
    }
    std::vector<Id> result;
    result.reserve(roots.size());
    for (const Id root : roots) result.push_back(copies[root]);
    return result;
  }

  const std::vector<Node>& nodes() const { return nodes_; }
  const Node& operator[](Id id) const { return nodes_[id]; }

 private:
  Id add(const Node& node);
  std::vector<bool> neededBy(std::span<const Id> roots) const;

  std::vector<Node> nodes_;
};

}  // namespace abele::program
