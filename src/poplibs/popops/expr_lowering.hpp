#pragma once

#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "poplibs/popops/expr_node.hpp"
#include "program/expression.hpp"

namespace abele::poplibs {

/// Gives popops expressions their types, and writes them as one program::Expression.
class ExprLowering {
 public:
  struct Typing {
    poplar::Type type;
    /// Its value comes from constants alone, so it can take whatever type its user has.
    bool adapts = false;
  };

  /// `types` are the placeholders'. Errors are in the name of `caller`.
  ExprLowering(std::vector<poplar::Type> types, std::string_view caller)
      : types_(std::move(types)), caller_(caller) {}

  Typing typingOf(const ExprNode& node);
  /// `type` is the node's own, or any if it adapts.
  program::Expression::Id lower(const ExprNode& node, const poplar::Type& type);

  const program::Expression& expression() const { return expression_; }
  /// For each of the expression's inputs, the position of its tensor.
  const std::vector<std::size_t>& inputs() const { return inputs_; }

 private:
  Typing infer(const ExprNode& node);
  Typing operandTyping(const ExprNode& node);
  program::Expression::Id write(const ExprNode& node, const poplar::Type& type);
  program::Expression::Id writeConstant(const ExprNode::Constant& constant, DataType type);
  program::Expression::Id writeCast(const ExprNode& operand, const poplar::Type& type);

  std::vector<poplar::Type> types_;
  std::string_view caller_;
  program::Expression expression_;
  std::vector<std::size_t> inputs_;
  // A node may be reached along exponentially many paths.
  std::map<const ExprNode*, Typing> typings_;
  std::map<std::pair<const ExprNode*, DataType>, program::Expression::Id> lowered_;
};

}  // namespace abele::poplibs
