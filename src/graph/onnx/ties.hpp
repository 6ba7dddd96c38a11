// Exporters merge equal initializers. The layers of a new model then share one bias of zeros,
// directly or through Identity nodes, and training would keep those biases equal.

#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "abele/onnx_model.hpp"

namespace abele {

/// One input of a node.
struct Use {
  const OnnxNode* node;
  std::size_t input;

  bool isRunningStatistic() const { return node->type == "BatchNormalization" && input >= 3; }
  bool readsOnlyShapeOrType() const;
};

/// Says which nodes read the elements of a tensor, in the graph and in the graphs within it.
/// The graph's nodes must not change while this is in use.
class Uses {
 public:
  using Passes = std::function<bool(const OnnxNode&)>;

  explicit Uses(const OnnxGraph& graph) { add(graph); }

  /// A node that `passes` its first input on is not listed. Its own readers are.
  std::vector<Use> of(const std::string& tensor, const Passes& passes = isIdentity) const;
  /// The other names that Identity nodes give to the tensor.
  std::vector<std::string> aliasesOf(const std::string& tensor) const;
  /// Whether it has several uses. The two factors of a square count as one.
  bool isTied(const std::string& tensor) const;

 private:
  struct Reach {
    std::vector<Use> uses;
    /// Of what passes the tensor on.
    std::vector<std::string> names;
  };

  static bool isIdentity(const OnnxNode& node) { return node.type == "Identity"; }

  void add(const OnnxGraph& graph);
  Reach reachOf(const std::string& tensor, const Passes& passes) const;

  std::map<std::string, std::vector<Use>> direct_;
};

/// Gives each reader of these initializers one of its own, which shares the elements. A copy takes
/// the name of the Identity that it replaces, or else "<name>.1" and so on.
void untie(OnnxModel& model, const std::set<std::string>& initializers);

/// Unties each initializer that is a batch norm's running mean or variance.
void untieRunningStatistics(OnnxModel& model);

/// Before version 4 of the format every initializer had to be an input too, so this raises it.
void addInitializer(OnnxModel& model, OnnxInitializer initializer);

}  // namespace abele
