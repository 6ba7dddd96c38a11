// Element-wise arithmetic that joins the graph as one op, however long it is. An update rule has a
// few dozen operations for each weight, and as ops of their own they would be most of a step.

#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <vector>

#include "graph/ir/value.hpp"
#include "program/expression.hpp"

namespace abele {

/// A formula over the elements of Values, which broadcast as NumPy's do. It has no gradient.
class Term {
 public:
  struct Node;

  /// None.
  Term() = default;
  Term(Value value);
  Term(DataType type, double number);
  /// The operation gives a value of this type.
  Term(program::Opcode opcode, DataType type, std::initializer_list<Term> operands);

  DataType type() const;
  /// Its value, if it is a plain number.
  std::optional<double> number() const;
  const Node* node() const { return node_.get(); }

 private:
  std::shared_ptr<const Node> node_;
};

/// Adds one op for all the terms, whose results get the shape that all their Values broadcast to.
/// A term that is only a Value stays that Value.
Values computed(Graph& graph, const std::vector<Term>& terms);

// A number takes the other operand's type.
Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);
inline Term operator+(const Term& a, double b) { return a + Term(a.type(), b); }
inline Term operator-(double a, const Term& b) { return Term(b.type(), a) - b; }
inline Term operator/(double a, const Term& b) { return Term(b.type(), a) / b; }
Term power(const Term& a, const Term& b);
Term maximum(const Term& a, const Term& b);
Term sqrt(const Term& x);
Term abs(const Term& x);
Term cast(const Term& x, DataType type);
Term where(const Term& condition, const Term& a, const Term& b);

}  // namespace abele
