#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "poplar/Engine.hpp"
#include "poplar/graph_state.hpp"
#include "poplar/host_actions.hpp"

// How a poplar::program::Program becomes steps.

namespace abele {

struct EmittedComputeSet;

/// Turns the programs of one graph into steps, and collects what their HostCalls do.
class Emitter {
 public:
  explicit Emitter(const GraphState& graph) : graph_(graph) {}

  void emit(const poplar::program::Program& program, program::Builder& builder);
  /// For a Builder's control flow. `program` must outlive the result.
  program::Builder::Body body(const poplar::program::Program& program);

  /// Throws if the tensor belongs to another graph.
  const program::View& view(const poplar::Tensor& tensor, std::string_view caller) const {
    return viewOf(graph_, tensor, caller);
  }
  const GraphState& graph() const { return graph_; }
  const HostInterface& host() const { return graph_.host; }

  program::HostCall add(HostAction action);
  /// By HostCall::function.
  std::vector<HostAction> actions() && { return std::move(actions_); }

  /// The streams that the emitted steps copy, which must be connected before they run.
  std::set<std::string> streams;
  /// By ComputeSet::getId.
  std::map<unsigned, std::shared_ptr<const EmittedComputeSet>> computeSets;

 private:
  const GraphState& graph_;
  std::vector<HostAction> actions_;
};

using Emission = std::function<void(program::Builder&, Emitter&)>;

poplar::program::Program programOf(Emission emission);

/// The debug name, or `kind` if there is none.
std::string stepName(const poplar::DebugContext& debugContext, std::string_view kind);

/// Throws unless the tensor has this type and size.
void requireMatch(const poplar::Tensor& tensor, const poplar::Type& type, std::size_t count,
                  const std::string& step);
void requireWriteable(const poplar::Tensor& tensor, const std::string& step);

}  // namespace abele
