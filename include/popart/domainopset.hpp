#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "popart/debugcontext.hpp"
#include "popart/names.hpp"
#include "popart/voiddata.hpp"

namespace popart {

class Builder;
class GraphDraft;
class NodeDraft;

/// A handle that adds the operators of one version of one domain to a Builder's graph. It is cheap
/// to copy, and valid while the Builder lives. A model can use one version of each domain.
class DomainOpSet {
 public:
  DomainOpSet(GraphDraft& graph, const char* domain, int version)
      : graph_(&graph), domain_(domain), version_(version) {}

  int getOpsetVersion() const { return version_; }

 protected:
  NodeDraft node(const char* type, const std::vector<TensorId>& inputs,
                 const DebugContext& debugContext) const;

 private:
  GraphDraft* graph_;
  const char* domain_;
  int version_;
};

}  // namespace popart
