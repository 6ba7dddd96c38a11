// Operators that change Variables.

#include "graph/ir/op_lowering.hpp"
#include "graph/ops/families.hpp"

namespace abele::ops {

Operators state() {
  const Operator assignOperator{
      .name = "Assign",
      .domain = ownDomain,
      .inputs = {2},
      .infer =
          [](const Node& n) {
            const Value variable = n.input(0);
            require(variable->tensorType() == TensorType::Variable, "'{}' is not a weight",
                    variable->id);
            require(variable.info() == n.input(1).info(), "'{}' is {}, and cannot be set to {}",
                    variable->id, toString(variable.info()), toString(n.input(1).info()));
            return Several<TensorInfo>();
          },
      .lower =
          [](const Node&, Lowering& l) {
            l.program.add(poplar::program::Copy(l.inputs[1], l.inputs[0], false, l.name));
            return Several<poplar::Tensor>();
          },
      .modifiesInput = true,
  };
  // A copy of a Variable, which keeps its value when the Variable changes.
  const Operator snapshot{
      .name = "Snapshot",
      .domain = ownDomain,
      .infer = likeInput,
      .lower = [](const Node&, Lowering& l) { return l.duplicate(l.inputs[0]); },
  };
  return {assignOperator, snapshot};
}

}  // namespace abele::ops
