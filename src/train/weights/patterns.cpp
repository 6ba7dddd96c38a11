#include "train/weights/patterns.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <map>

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

std::vector<std::set<std::string>> matchesOfEach(const std::vector<std::string>& patterns,
                                                 const std::vector<WeightInfo>& weights,
                                                 std::string_view purpose) {
  // Most are plain names, such as those of all the adapters, and need no search.
  std::multimap<std::string_view, const WeightInfo*> byName;
  for (const WeightInfo& weight : weights) {
    byName.emplace(weight.name, &weight);
    for (const std::string& alias : weight.aliases) byName.emplace(alias, &weight);
    for (const std::string& user : weight.users) byName.emplace(user, &weight);
  }
  std::vector<std::set<std::string>> all;
  for (const std::string& pattern : patterns) {
    std::set<std::string>& names = all.emplace_back();
    if (pattern.find_first_of("*?[\\") == std::string::npos) {
      for (auto [each, end] = byName.equal_range(pattern); each != end; ++each)
        names.insert(each->second->name);
    } else {
      for (const WeightInfo& weight : weights) {
        if (matches(pattern, weight)) names.insert(weight.name);
      }
    }
    if (!names.empty()) continue;
    const std::string wider = "*" + pattern + "*";
    const bool isPart =
        std::ranges::any_of(weights, [&](const auto& weight) { return matches(wider, weight); });
    fail("the pattern '{}' matches no weight to {}, nor a node that uses one; {}", pattern, purpose,
         isPart ? fmt::format("a pattern covers a whole name, as '{}' does", wider)
                : "'abele inspect' lists them");
  }
  return all;
}

std::set<std::string> weightsMatching(const std::vector<std::string>& patterns,
                                      const std::vector<WeightInfo>& weights,
                                      std::string_view purpose) {
  std::set<std::string> names;
  for (std::set<std::string>& own : matchesOfEach(patterns, weights, purpose)) names.merge(own);
  return names;
}

}  // namespace abele::train
