#include "poplibs/popops/expr_node.hpp"

namespace popops::expr {

using Node = abele::poplibs::ExprNode;

Expr::Expr(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}

Const::Const(std::int64_t value, const poplar::Type& ownType)
    : Expr(Node{Node::Constant{value, ownType}}) {}

Const::Const(double value, const poplar::Type& ownType)
    : Expr(Node{Node::Constant{value, ownType}}) {}

PlaceHolder::PlaceHolder(unsigned index) : Expr(Node{Node::Placeholder{index}}) {}

Cast::Cast(const Any& value, const poplar::Type& type) : Expr(Node{Node::Cast{type}, {value}}) {}

UnaryOp::UnaryOp(UnaryOpType operation, const Any& a) : Expr(Node{operation, {a}}) {}

BinaryOp::BinaryOp(BinaryOpType operation, const Any& a, const Any& b)
    : Expr(Node{operation, {a, b}}) {}

TernaryOp::TernaryOp(TernaryOpType operation, const Any& a, const Any& b, const Any& c)
    : Expr(Node{operation, {a, b, c}}) {}

}  // namespace popops::expr
