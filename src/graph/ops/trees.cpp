// Ensembles of decision trees. All trees of all samples go down one level at a time, by lookups.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>

#include "core/limits.hpp"
#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

/// In the order of TreeEnsemble's numbers for them.
constexpr std::array treeModes = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",   "BRANCH_GT",
                                  "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER"};
constexpr std::array treeAggregates = {"AVERAGE", "SUM", "MIN", "MAX"};
constexpr std::array treeTransforms = {"NONE", "SOFTMAX", "LOGISTIC"};
constexpr std::int64_t equalMode = 4;
constexpr std::int64_t unequalMode = 5;
constexpr std::int64_t memberMode = 6;

/// A list attribute, of which each entry belongs to one node or one leaf.
template <class T>
std::vector<T> listOfSize(std::vector<T> list, std::size_t size, std::string_view name) {
  require(list.size() == size, "'{}' has {} entries, and needs {}", name, list.size(), size);
  return list;
}

/// Opset 3 may give numbers as a tensor, to keep them in double.
std::vector<double> treeNumbers(const Node& n, const std::string& name) {
  return n.has(name + "_as_tensor") ? n.array(name + "_as_tensor").toVector<double>()
                                    : n.reals(name, std::vector<double>());
}

std::string choiceAmong(const auto& choices, const Node& n, std::string_view name,
                        std::int64_t usual) {
  const std::int64_t index = n.integer(name, usual);
  require(0 <= index && index < std::ssize(choices), "'{}' is {}, and Abele has 0 to {}: {}", name,
          index, choices.size() - 1, fmt::join(choices, ", "));
  return choices[index];
}

class Forest {
 public:
  /// All nodes start as leaves, which lead to themselves.
  Forest(std::int64_t nodes, std::int64_t targets) : targets_(targets) {
    require(targets > 0, "it needs at least one target");
    for (std::int64_t i = 0; i < nodes; ++i) addNode();
  }

  std::int64_t addNode() {
    features_.push_back(0);
    splits_.push_back(0);
    next_.resize(next_.size() + outcomes, size() - 1);
    return size() - 1;
  }

  struct Test {
    std::int64_t mode;
    std::int64_t feature;
    double split;
    bool holdsOfNaN;
  };

  void branch(std::int64_t node, const Test& test, std::int64_t yes, std::int64_t no) {
    require(0 <= test.mode && test.mode < memberMode, "node {} has no known mode", node);
    // For a feature below the split, at it and above it.
    constexpr std::array holds = {"yyn", "ynn", "nyy", "nny", "nyn", "yny"};
    features_[node] = test.feature;
    splits_[node] = test.split;
    for (int i = 0; i < 3; ++i) next_[node * outcomes + i] = holds[test.mode][i] == 'y' ? yes : no;
    next_[node * outcomes + 3] = test.holdsOfNaN || test.mode == unequalMode ? yes : no;
  }

  void addWeight(std::int64_t leaf, std::int64_t target, double weight) {
    require(0 <= target && target < targets_, "a leaf has the target {}, and there are {}", target,
            targets_);
    weights_[{leaf, target}] += weight;
  }

  /// [samples, targets], in the type of `x`, which is [samples, features].
  Value scores(Value x, const Shape& roots, const std::string& aggregate) const {
    const Value leaves = leavesReached(x, roots);
    requireMemory(static_cast<double>(size()) * static_cast<double>(targets_) * sizeof(double),
                  "the leaves of the trees");
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const double absent = aggregate == "MIN" ? infinity : aggregate == "MAX" ? -infinity : 0;
    std::vector<double> table(size() * targets_, absent);
    for (const auto& [place, weight] : weights_)
      table[place.first * targets_ + place.second] = weight;
    const Value each =
        gather(constant(x.graph(), Array::of({size(), targets_}, table).as(x.type())), leaves);
    if (absent == 0) return squeeze(aggregate == "SUM" ? sum(each, {1}) : mean(each, {1}), {1});
    const Value extreme = squeeze(absent > 0 ? minOver(each, {1}) : maxOver(each, {1}), {1});
    return where(equal(extreme, absent), 0, extreme);
  }

 private:
  /// Below, equal, above and NaN.
  static constexpr std::int64_t outcomes = 4;

  std::int64_t size() const { return std::ssize(features_); }

  std::int64_t depthBelow(Shape level) const {
    for (std::int64_t depth = 0;; ++depth) {
      Shape below;
      for (const std::int64_t node : level) {
        require(0 <= node && node < size(), "a tree leads to a node that does not exist");
        for (std::int64_t i = 0; i < outcomes; ++i) {
          if (next_[node * outcomes + i] != node) below.push_back(next_[node * outcomes + i]);
        }
      }
      if (below.empty()) return depth;
      require(depth < std::min(size(), deepest), "a tree has a cycle, or more than {} levels",
              deepest);
      std::ranges::sort(below);
      below.erase(std::ranges::unique(below).begin(), below.end());
      level = std::move(below);
    }
  }

  /// [samples, trees].
  Value leavesReached(Value x, const Shape& roots) const {
    require(x.rank() == 2, "its input must be [samples, features], and is {}", x.shape());
    require(!roots.empty(), "it has no trees");
    const std::int64_t depth = depthBelow(roots);
    const auto [least, most] = std::ranges::minmax(features_);
    require(least >= 0 && most < x.shape()[1],
            "its trees read the features {} to {}, and there are {}", least, most, x.shape()[1]);
    Graph& graph = x.graph();
    const Value features = constant(graph, Array::of({size()}, features_));
    const Value splits = constant(graph, Array::of({size()}, splits_).as(x.type()));
    const Value next = constant(graph, Array::of({std::ssize(next_)}, next_));
    Value nodes = expand(constant(graph, Array::of({1, std::ssize(roots)}, roots)),
                         {x.shape()[0], std::ssize(roots)});
    for (std::int64_t level = 0; level < depth; ++level) {
      const Value value = take(x, gather(features, nodes), 1);
      const Value split = gather(splits, nodes);
      const Value first = nodes * outcomes;
      const Value ordered =
          where(less(value, split), first, where(equal(value, split), first + 1, first + 2));
      nodes = gather(next, where(isNaN(value), first + 3, ordered));
    }
    return nodes;
  }

  static constexpr std::int64_t deepest = 4096;

  std::int64_t targets_;
  Shape features_;
  std::vector<double> splits_;
  /// For each node and outcome.
  Shape next_;
  std::map<std::pair<std::int64_t, std::int64_t>, double> weights_;
};

Value transformedScores(Value scores, const std::string& transform) {
  return transform == "NONE" ? scores : transform == "LOGISTIC" ? sigmoid(scores) : softmax(scores);
}

Value treeEnsemble(const Node& n) {
  const Shape modes = n.array("nodes_modes").toVector<std::int64_t>();
  const std::int64_t count = std::ssize(modes);
  const auto perNode = [&](std::string_view name) { return listOfSize(n.ints(name), count, name); };
  const Shape targets = n.ints("leaf_targetids");
  const auto weights =
      listOfSize(n.array("leaf_weights").toVector<double>(), targets.size(), "leaf_weights");
  // The leaves come behind the nodes.
  Forest forest(count + std::ssize(targets), n.integer("n_targets"));
  for (std::int64_t i = 0; i < std::ssize(targets); ++i)
    forest.addWeight(count + i, targets[i], weights[i]);
  const auto children = [&](const std::string& side) {
    Shape ids = perNode("nodes_" + side + "nodeids");
    const Shape areLeaves = perNode("nodes_" + side + "leafs");
    for (std::int64_t i = 0; i < count; ++i) {
      require(0 <= ids[i] && ids[i] < (areLeaves[i] != 0 ? std::ssize(targets) : count),
              "node {} leads to a node that does not exist", i);
      if (areLeaves[i] != 0) ids[i] += count;
    }
    return ids;
  };
  const Shape yes = children("true");
  const Shape no = children("false");
  const Shape features = perNode("nodes_featureids");
  const auto splits = listOfSize(n.array("nodes_splits").toVector<double>(), count, "nodes_splits");
  const char* const missing = "nodes_missing_value_tracks_true";
  const Shape holdsOfNaN = n.has(missing) ? perNode(missing) : Shape(count);
  const std::vector<double> members = n.has("membership_values")
                                          ? n.array("membership_values").toVector<double>()
                                          : std::vector<double>();

  auto member = members.begin();
  for (std::int64_t i = 0; i < count; ++i) {
    if (modes[i] != memberMode) {
      forest.branch(i, {modes[i], features[i], splits[i], holdsOfNaN[i] != 0}, yes[i], no[i]);
      continue;
    }
    // A set is a chain of tests for equality. A NaN ends it, and equals nothing.
    require(member != members.end(), "'membership_values' has no set for node {}", i);
    for (std::int64_t node = i; node != no[i];) {
      const double value = *member++;
      const std::int64_t rest =
          std::isnan(value) || member == members.end() ? no[i] : forest.addNode();
      forest.branch(node, {equalMode, features[i], value, holdsOfNaN[i] != 0}, yes[i], rest);
      node = rest;
    }
  }
  requireFloat(n.input());
  const Value scores = forest.scores(widen(n.input()), n.ints("tree_roots"),
                                     choiceAmong(treeAggregates, n, "aggregate_function", 1));
  return cast(transformedScores(scores, choiceAmong(treeTransforms, n, "post_transform", 0)),
              n.input().type());
}

/// Of the older operators, which name each node by its tree and an id. `leaves` starts the names of
/// the attributes that hold the weights.
Value olderTreeScores(const Node& n, const std::string& leaves, const Shape& targetOfWeight,
                      std::int64_t targets, const std::string& aggregate) {
  const Shape trees = n.ints("nodes_treeids");
  const auto perNode = [&](std::string_view name) {
    return listOfSize(n.ints(name), trees.size(), name);
  };
  const Shape ids = perNode("nodes_nodeids");
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> places;
  Shape roots;
  for (std::int64_t i = 0; i < std::ssize(trees); ++i) {
    places[{trees[i], ids[i]}] = i;
    if (i == 0 || trees[i] != trees[i - 1]) roots.push_back(i);
  }
  const auto placeOf = [&](std::int64_t tree, std::int64_t id) {
    require(places.contains({tree, id}), "tree {} has no node {}", tree, id);
    return places.at({tree, id});
  };
  const auto* modes = n.has("nodes_modes")
                          ? std::get_if<std::vector<std::string>>(&n.attributes().at("nodes_modes"))
                          : nullptr;
  require(modes != nullptr && modes->size() == trees.size(), "'nodes_modes' must be {} names",
          trees.size());
  const Shape features = perNode("nodes_featureids");
  const Shape yes = perNode("nodes_truenodeids");
  const Shape no = perNode("nodes_falsenodeids");
  const auto splits = listOfSize(treeNumbers(n, "nodes_values"), trees.size(), "nodes_values");
  const char* const missing = "nodes_missing_value_tracks_true";
  const Shape holdsOfNaN = n.has(missing) ? perNode(missing) : Shape(trees.size());

  Forest forest(std::ssize(trees), targets);
  for (std::int64_t i = 0; i < std::ssize(trees); ++i) {
    if ((*modes)[i] == "LEAF") continue;
    const std::int64_t mode = std::ranges::find(treeModes, (*modes)[i]) - treeModes.begin();
    forest.branch(i, {mode, features[i], splits[i], holdsOfNaN[i] != 0}, placeOf(trees[i], yes[i]),
                  placeOf(trees[i], no[i]));
  }
  const auto perWeight = [&](auto list, const std::string& name) {
    return listOfSize(std::move(list), targetOfWeight.size(), leaves + name);
  };
  const Shape leafTrees = perWeight(n.ints(leaves + "_treeids"), "_treeids");
  const Shape leafIds = perWeight(n.ints(leaves + "_nodeids"), "_nodeids");
  const auto weights = perWeight(treeNumbers(n, leaves + "_weights"), "_weights");
  for (std::size_t i = 0; i < weights.size(); ++i)
    forest.addWeight(placeOf(leafTrees[i], leafIds[i]), targetOfWeight[i], weights[i]);

  const DataType type = n.input().type() == DataType::DOUBLE ? DataType::DOUBLE : DataType::FLOAT;
  const Value x = flatten(cast(n.input(), type), n.input().rank() > 1 ? 1 : 0);
  Value scores = forest.scores(x, roots, aggregate);
  if (const std::vector<double> base = treeNumbers(n, "base_values"); !base.empty())
    scores =
        scores + constant(n.graph(),
                          Array::of({targets}, listOfSize(base, targets, "base_values")).as(type));
  return cast(scores, DataType::FLOAT);
}

std::string olderTransform(const Node& n) {
  return n.oneOf("post_transform", {"NONE", "LOGISTIC", "SOFTMAX"}, "NONE");
}

Value treeRegressor(const Node& n) {
  const std::string aggregate =
      n.oneOf("aggregate_function", {"AVERAGE", "SUM", "MIN", "MAX"}, "SUM");
  return transformedScores(
      olderTreeScores(n, "target", n.ints("target_ids"), n.integer("n_targets"), aggregate),
      olderTransform(n));
}

/// A class that is named by a string is given by its position.
Values treeClassifier(const Node& n) {
  const auto* names =
      n.has("classlabels_strings")
          ? std::get_if<std::vector<std::string>>(&n.attributes().at("classlabels_strings"))
          : nullptr;
  const Shape labels =
      names != nullptr ? axisRange(0, std::ssize(*names)) : n.ints("classlabels_int64s");
  const Shape ids = n.ints("class_ids");
  // Two classes may share one score, which is that of the second.
  const bool isBinary =
      labels.size() == 2 && std::ranges::adjacent_find(ids, std::not_equal_to()) == ids.end();
  Value scores = olderTreeScores(n, "class", isBinary ? Shape(ids.size()) : ids,
                                 isBinary ? 1 : std::ssize(labels), "SUM");
  if (isBinary) {
    const bool isProbability = olderTransform(n) == "NONE" &&
                               std::ranges::all_of(treeNumbers(n, "class_weights"),
                                                   [](double weight) { return weight >= 0; });
    scores = concat({isProbability ? 1 - scores : -scores, scores}, 1);
  }
  return {gather(constant(n.graph(), Array::of({std::ssize(labels)}, labels)),
                 squeeze(argMax(scores, 1), {1})),
          transformedScores(scores, olderTransform(n))};
}

}  // namespace

Operators trees() {
  return {
      formula("TreeEnsemble", {}, treeEnsemble).in(mlDomain),
      formula("TreeEnsembleClassifier", {}, treeClassifier).in(mlDomain),
      formula("TreeEnsembleRegressor", {}, treeRegressor).in(mlDomain),
  };
}

}  // namespace abele::ops
