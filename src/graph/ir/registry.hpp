#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "graph/ir/operator.hpp"

namespace abele {

inline constexpr std::int64_t newestOpset = 1'000'000;

using Operators = std::vector<Operator>;

/// Every definition, from all the families in ops/.
const Operators& builtInOperators();

/// Adds a definition that is not built in. It and its names must last as long as the program.
void registerOperator(const Operator& definition);

/// The definition that serves this version of the domain, or null.
const Operator* findOperator(std::string_view domain, std::string_view type, std::int64_t opset);

/// Checks the inputs, and then expands the operator or adds an op for it.
/// There are at least `outputCount` results.
Values instantiate(Graph& graph, const Operator& definition, std::int64_t opset, Values inputs,
                   Attributes attributes, std::int64_t outputCount);

/// Adds an op that has its definition, and is connected to nothing yet, to its graph.
Values connect(std::unique_ptr<Op> op, const Values& inputs);

}  // namespace abele
