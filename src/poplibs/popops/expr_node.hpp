#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "popops/Expr.hpp"

namespace abele::poplibs {

struct ExprNode {
  struct Placeholder {
    unsigned index;
  };
  struct Constant {
    std::variant<std::int64_t, double> value;
    poplar::Type ownType;
  };
  struct Cast {
    poplar::Type type;
  };

  std::variant<Placeholder, Constant, Cast, popops::expr::UnaryOpType, popops::expr::BinaryOpType,
               popops::expr::TernaryOpType>
      operation;
  std::vector<popops::expr::Expr> operands;

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&operation);
  }
};

}  // namespace abele::poplibs
