#include "popart/transforms/transforms.hpp"

#include <array>

#include "core/error.hpp"
#include "core/log.hpp"
#include "popart/ir.hpp"
#include "popart/ir/schedule.hpp"
#include "popart/tensornames.hpp"

namespace abele {
namespace {

using popart::Ir;

bool always(const Ir& /*ir*/) { return true; }
bool inTraining(const Ir& ir) { return ir.isTraining(); }
bool withPatterns(const Ir& ir) { return ir.getPatterns().recognisesOperators(); }

struct Transform {
  std::string_view name;
  void (*run)(Graph&);
  bool (*applies)(const Ir&) = always;
};

constexpr auto pipeline = std::to_array<Transform>({
    {"recognise-gelu", recogniseGelu, withPatterns},
    {"differentiate", differentiate, inTraining},
    {"add-optimizer", addOptimizer, inTraining},
    {"prune", prune},  // Gradients are made for all inputs. This drops those that nobody wants.
    {"fold-constants", foldConstants, inTraining},
});

void checkOptions(const Ir& ir) {
  const popart::SessionOptions& options = ir.getSessionOptions();
  require(options.accumulationFactor >= 1, "accumulationFactor must be at least 1, but is {}",
          options.accumulationFactor);
  require(options.enableGradientAccumulation || options.accumulationFactor == 1,
          "accumulationFactor is {}, so enableGradientAccumulation must be set",
          options.accumulationFactor);
  require(ir.isTraining() || !options.enableGradientAccumulation,
          "enableGradientAccumulation is for training: use batchesPerStep in inference");
  require(ir.isTraining() || ir.getDataFlow().nAnchors() > 0,
          "an inference session needs an anchor: name a tensor to return in its DataFlow");
}

void checkAnchors(const Ir& ir) {
  for (const TensorId& id : ir.getDataFlow().anchors()) {
    if (ir.containsTensor(id)) continue;
    require(!id.starts_with(popart::reservedGradientPrefix()),
            "anchor '{}' is not computed: that needs training, and a float tensor that the loss "
            "depends on",
            id);
    fail("anchor '{}' is not a tensor of the model", id);
  }
}

}  // namespace

void applyTransforms(Graph& graph) {
  const Ir& ir = graph.getIr();
  checkOptions(ir);
  for (const Transform& transform : pipeline) {
    if (!transform.applies(ir)) continue;
    logPass(transform.name, [&] { transform.run(graph); }, [&] { return toString(graph); });
  }
  checkAnchors(ir);
}

}  // namespace abele
