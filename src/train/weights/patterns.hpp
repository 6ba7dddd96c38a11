#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "abele/inspection.hpp"
#include "graph/ir/uses.hpp"

namespace abele::train {

/// Its name, type and shape, its users and its aliases.
WeightInfo describeWeight(const ModelGraph& model, Value stored);

/// The weights for which a pattern matches the name, an alias, or the name of a user. In a pattern
/// `*` stands for any text, `?` for a character and `[0-3]` for one of some. One that matches
/// nothing is an error, which says that the pattern is "to " + `purpose`.
std::set<std::string> weightsMatching(const std::vector<std::string>& patterns,
                                      const std::vector<WeightInfo>& weights,
                                      std::string_view purpose);
/// The same, for each pattern by itself.
std::vector<std::set<std::string>> matchesOfEach(const std::vector<std::string>& patterns,
                                                 const std::vector<WeightInfo>& weights,
                                                 std::string_view purpose);

}  // namespace abele::train
