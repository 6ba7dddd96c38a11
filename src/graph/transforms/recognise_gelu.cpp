#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/ir/node.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"
#include "popart/tensornames.hpp"

namespace abele {
namespace {

/// Whether a value serves its one consumer alone, so that it may vanish.
bool isInternal(Value value) {
  const popart::Ir& ir = value.graph().getIr();
  return value->getConsumers().size() == 1 && !ir.isAnchored(value->id) &&
         !ir.isAnchored(popart::getGradId(value->id));
}

/// Exporters round their constants to the tensor's type, or to a few digits.
bool isNear(double value, double expected, DataType type) {
  return std::abs(value / expected - 1) < (sizeOf(type) < sizeof(float) ? 4e-3 : 1e-6);
}

/// A product, however its multiplications and its divisions by numbers were grouped.
struct Product {
  double coefficient = 1;
  Values factors;

  /// It does not look inside `atom`.
  Product(Value root, Value atom) { add(root, atom, 3); }

 private:
  void add(Value value, Value atom, int depth) {
    const Op* multiply = value.producer("Mul");
    const Op* divide = value.producer("Div");
    const bool opens = value != atom && (depth == 3 || (depth > 0 && isInternal(value)));
    if (const std::optional<double> number = value.scalar()) {
      coefficient *= *number;
    } else if (opens && multiply != nullptr) {
      for (const Value operand : Node(*multiply).inputs()) add(operand, atom, depth - 1);
    } else if (opens && divide != nullptr && Node(*divide).input(1).scalar()) {
      coefficient /= *Node(*divide).input(1).scalar();
      add(Node(*divide).input(0), atom, depth - 1);
    } else {
      factors.push_back(value);
    }
  }
};

Value onlyResultFrom(Value value) {
  if (!isInternal(value) || !value->getConsumers()[0]->output->hasIndex(0)) return {};
  return value->getConsumers()[0]->outTensor(0);
}

/// Given erf(x / sqrt 2), looks for x * (1 + erf) / 2 around it.
void recogniseAround(const Node& erf) {
  const Value argument = erf.input();
  const Op* scaling = argument->hasProducer() ? argument->getProducer() : nullptr;
  const Value gate = onlyResultFrom(erf.output());
  if (scaling == nullptr || !gate || gate.producer("Add") == nullptr) return;
  const auto isOne = [](Value value) { return value.scalar() == 1; };
  if (std::ranges::none_of(Node(*gate.producer("Add")).inputs(), isOne)) return;

  const Value x = Node(*scaling).input(Node(*scaling).input() && Node(*scaling).input().scalar());
  const Product inner(argument, x);
  if (!isInternal(argument) || inner.factors != Values{x} ||
      !isNear(inner.coefficient, 1 / std::numbers::sqrt2, x.type())) {
    return;
  }

  Value result = gate;
  for (int multiplications = 0; multiplications < 2; ++multiplications) {
    result = onlyResultFrom(result);
    if (!result) return;
    const Product outer(result, x);
    if (outer.coefficient == 0.5 && result.shape() == x.shape() &&
        std::ranges::is_permutation(outer.factors, Values{x, gate})) {
      const SettingsScope scope(result.settings());
      replace(result, gelu(x));
      return;
    }
  }
}

}  // namespace

void recogniseGelu(Graph& graph) {
  for (const auto& [id, op] : graph.getOps()) {
    if (op->opid.type == "Erf") recogniseAround(*op);
  }
}

}  // namespace abele
