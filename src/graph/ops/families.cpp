#include "graph/ops/families.hpp"

namespace abele {

Operator ops::formula(std::string_view name, Operator::Count inputs,
                      Value (*expansion)(const Node&)) {
  return {.name = name, .inputs = inputs, .expand = expansion};
}

Operator ops::formula(std::string_view name, Operator::Count inputs,
                      Values (*expansion)(const Node&)) {
  return {.name = name, .inputs = inputs, .expand = expansion};
}

Operator ops::batchedOver(const std::vector<std::size_t>& inputs, Operator definition) {
  definition.keptAxes = [inputs](const Node& n, std::size_t input) {
    Axes axes(n.input(input).rank(), noAxis);
    if (!axes.empty() && std::ranges::count(inputs, input) > 0) axes[0] = 0;
    return axes;
  };
  return definition;
}

Operators ops::takingLiveRows(Operators operators) {
  for (Operator& definition : operators) definition.takesLiveRows = true;
  return operators;
}

const Operators& builtInOperators() {
  static const Operators all = [] {
    Operators operators;
    const auto add = [&](Operators family) {
      for (Operator& definition : family) operators.push_back(std::move(definition));
    };
#define ABELE_ADD_FAMILY(family) add(ops::family())
    ABELE_FOR_EACH_FAMILY(ABELE_ADD_FAMILY);
    return operators;
  }();
  return all;
}

}  // namespace abele
