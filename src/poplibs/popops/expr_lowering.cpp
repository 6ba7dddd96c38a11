#include "poplibs/popops/expr_lowering.hpp"

#include <algorithm>
#include <cmath>

#include "poplibs/checks.hpp"
#include "poplibs/popops/expr_operations.hpp"

namespace abele::poplibs {
namespace {

using Id = program::Expression::Id;
using poplar::Type;
using popops::expr::TernaryOpType;

/// Whether this operand is a Select's condition, which alone has a type of its own.
bool isCondition(const ExprNode& node, std::size_t operand) {
  const auto* ternary = node.as<TernaryOpType>();
  return ternary != nullptr && *ternary == TernaryOpType::SELECT && operand == 2;
}

/// Which of two constants' types both take: floats before integers, and then the wider.
std::pair<bool, std::size_t> precedence(const Type& type) {
  return {type.isFloatingPoint(), sizeOf(type.dataType())};
}

}  // namespace

ExprLowering::Typing ExprLowering::typingOf(const ExprNode& node) {
  const auto known = typings_.find(&node);
  if (known != typings_.end()) return known->second;
  const Typing typing = infer(node);
  return typings_[&node] = typing;
}

ExprLowering::Typing ExprLowering::infer(const ExprNode& node) {
  if (const auto* placeholder = node.as<ExprNode::Placeholder>()) {
    check(placeholder->index >= 1 && placeholder->index <= types_.size(),
          "{}: the expression uses _{}, but there are {} tensors", caller_, placeholder->index,
          types_.size());
    return {types_[placeholder->index - 1]};
  }
  if (const auto* constant = node.as<ExprNode::Constant>()) return {constant->ownType, true};
  if (const auto* cast = node.as<ExprNode::Cast>()) return {cast->type};
  return isTest(node) ? Typing{poplar::BOOL} : operandTyping(node);
}

ExprLowering::Typing ExprLowering::operandTyping(const ExprNode& node) {
  Typing common = typingOf(node.operands[0].node());
  for (std::size_t i = 1; i < node.operands.size(); ++i) {
    const Typing next = typingOf(node.operands[i].node());
    if (isCondition(node, i)) {
      check(next.adapts || next.type == poplar::BOOL,
            "{}: the condition of Select, its third operand, must be bool, not {}", caller_,
            next.type);
    } else if (common.adapts) {
      if (!next.adapts || precedence(next.type) > precedence(common.type)) common = next;
    } else {
      check(next.adapts || next.type == common.type,
            "{}: the operands of {} must have one type, not {} and {}", caller_,
            operationName(node), common.type, next.type);
    }
  }
  return common;
}

Id ExprLowering::lower(const ExprNode& node, const Type& type) {
  const std::pair key(&node, dataTypeOf(type));
  const auto known = lowered_.find(key);
  if (known != lowered_.end()) return known->second;
  const Id id = write(node, type);
  return lowered_[key] = id;
}

Id ExprLowering::write(const ExprNode& node, const Type& type) {
  if (const auto* placeholder = node.as<ExprNode::Placeholder>()) {
    const std::size_t tensor = placeholder->index - 1;
    const std::int64_t input = std::ranges::find(inputs_, tensor) - inputs_.begin();
    if (input == std::ssize(inputs_)) inputs_.push_back(tensor);
    return expression_.input(input, type.dataType());
  }
  if (const auto* constant = node.as<ExprNode::Constant>()) {
    const double* real = std::get_if<double>(&constant->value);
    check(real == nullptr || type.isFloatingPoint() || std::trunc(*real) == *real,
          "{}: the constant {} meets a value of type {}, which cannot hold it", caller_,
          real != nullptr ? *real : 0, type);
    return writeConstant(*constant, type.dataType());
  }
  if (node.as<ExprNode::Cast>() != nullptr) return writeCast(node.operands[0].node(), type);

  const Type common = isTest(node) ? operandTyping(node).type : type;
  std::vector<Id> operands;
  operands.reserve(node.operands.size());
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    operands.push_back(
        lower(node.operands[i].node(), isCondition(node, i) ? poplar::BOOL : common));
  }
  return applyOperation(node, operands, expression_, caller_);
}

Id ExprLowering::writeConstant(const ExprNode::Constant& constant, DataType type) {
  if (const double* real = std::get_if<double>(&constant.value)) {
    return expression_.constant(*real, type);
  }
  const std::int64_t bits = std::get<std::int64_t>(constant.value);
  if (constant.ownType == poplar::UNSIGNED_LONGLONG && isFloat(type)) {
    return expression_.constant(static_cast<double>(static_cast<std::uint64_t>(bits)), type);
  }
  return expression_.integer(bits, type);
}

Id ExprLowering::writeCast(const ExprNode& operand, const Type& type) {
  if (const auto* constant = operand.as<ExprNode::Constant>()) {
    return writeConstant(*constant, type.dataType());
  }
  // Constants on their way to a wider type must not lose their digits first.
  const Typing from = typingOf(operand);
  const bool widens = from.adapts && from.type.isFloatingPoint() == type.isFloatingPoint() &&
                      precedence(type) > precedence(from.type);
  return expression_.cast(lower(operand, widens ? type : from.type), type.dataType());
}

}  // namespace abele::poplibs
