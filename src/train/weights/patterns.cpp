#include "train/weights/patterns.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace abele::train {
namespace {

bool matches(const std::string& pattern, const WeightInfo& weight) {
  const auto fits = [&](const std::string& name) {
    return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  return fits(weight.name) || std::ranges::any_of(weight.aliases, fits) ||
         std::ranges::any_of(weight.users, fits);
}

}  // namespace

WeightInfo describeWeight(const ModelGraph& model, Value stored) {
  WeightInfo weight{.name = stored->id,
                    .type = stored.type(),
                    .shape = stored.shape(),
                    .aliases = aliasesOf(stored)};
  if (const auto others = model.otherNames.find(stored->id); others != model.otherNames.end()) {
    for (const std::string& name : others->second) {
      if (!name.empty() && name != weight.name && std::ranges::count(weight.aliases, name) == 0)
        weight.aliases.push_back(name);
    }
  }
  for (const Use& use : usesOf(stored, keepsElements)) weight.users.push_back(use.op->label);
  return weight;
}

std::set<std::string> weightsMatching(const std::vector<std::string>& patterns,
                                      const std::vector<WeightInfo>& weights,
                                      std::string_view purpose) {
  std::set<std::string> names;
  for (const std::string& pattern : patterns) {
    bool found = false;
    for (const WeightInfo& weight : weights) {
      if (!matches(pattern, weight)) continue;
      names.insert(weight.name);
      found = true;
    }
    if (found) continue;
    const std::string wider = "*" + pattern + "*";
    const bool isPart =
        std::ranges::any_of(weights, [&](const auto& weight) { return matches(wider, weight); });
    fail("the pattern '{}' matches no weight to {}, nor a node that uses one; {}", pattern, purpose,
         isPart ? fmt::format("a pattern covers a whole name, as '{}' does", wider)
                : "'abele inspect' lists them");
  }
  return names;
}

}  // namespace abele::train
