#pragma once

#include <span>
#include <string_view>

#include "poplibs/popops/expr_node.hpp"
#include "program/expression.hpp"

// What each of popops' operations means, in terms of opcodes.

namespace abele::poplibs {

/// Its name in popops::expr, for a node that has operands.
std::string_view operationName(const ExprNode& node);

/// Whether the operation gives BOOL, whatever its operands' type.
bool isTest(const ExprNode& node);

/// Adds the operation to `expression`. Throws, in the name of `caller`, if it is not defined on the
/// operands' type.
program::Expression::Id applyOperation(const ExprNode& node,
                                       std::span<const program::Expression::Id> operands,
                                       program::Expression& expression, std::string_view caller);

}  // namespace abele::poplibs
