#include "popart/ir/random.hpp"

#include "popart/ir.hpp"
#include "popart/lowering/lowering.hpp"
#include "popart/ops/elementwise.hpp"
#include "popart/ops/families.hpp"

namespace abele::ops {
namespace {

/// (key, positions) gives floats in [0, 1), from the top 24 bits of each random word.
const Operator randomUnit{
    .name = "RandomUnit",
    .domain = ownDomain,
    .inputs = {2},
    .infer = [](const Node& n) { return TensorInfo(DataType::FLOAT, n.input(1).shape()); },
    .lower =
        [](const Node&, Lowering& l) {
          const Expr bits =
              expr::Random(expr::_1, expr::Cast(expr::_2, poplarType(DataType::UINT64)));
          return mapInputs(l, expr::Cast(expr::Shr(bits, 40), poplar::FLOAT) * 0x1p-24);
        },
};

/// Before opset 12 the kind of session decides whether it drops, and from then on the model does.
const Operator dropout{
    .name = "Dropout",
    .inputs = {1, 3},
    .staticInputs = {{1, "ratio"}, {2, "training_mode"}},
    .expand =
        [](const Node& n) {
          const Value x = n.input();
          const double ratio = n.real("ratio", 0.5);
          requireFloat(x);
          require(0 <= ratio && ratio < 1, "the ratio must be in [0, 1), but is {}", ratio);
          const bool drops = n.opset() >= 12 ? n.flag("training_mode")
                                             : n.graph().getIr().isTraining() && !n.flag("is_test");
          if (!drops || ratio == 0)
            return Values{x, filled(n.graph(), {DataType::BOOL, x.shape()}, 1)};
          const Value kept = less(randomUnits(n, x.shape()), 1 - ratio);
          return Values{where(kept, x * (1 / (1 - ratio)), 0), kept};
        },
};

}  // namespace

Operators random() {
  return {
      binary(
          "RandomBits", Takes::Integers,
          [](Expr key, Expr counter) -> Expr { return expr::Random(key, counter); }, nullptr,
          ownDomain),
      randomUnit,
      dropout,
  };
}

}  // namespace abele::ops
