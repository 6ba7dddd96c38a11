#include "graph/transforms/transforms.hpp"

#include <array>

#include "core/error.hpp"
#include "core/log.hpp"
#include "graph/ir/loop_op.hpp"
#include "graph/ir/schedule.hpp"
#include "popart/ir.hpp"
#include "popart/tensornames.hpp"

namespace abele {
namespace {

using popart::Ir;

bool always(const Ir& /*ir*/) { return true; }
bool inTraining(const Ir& ir) { return ir.isTraining(); }
bool inMixedPrecision(const Ir& ir) {
  return ir.getSessionOptions().mixedPrecision != DataType::FLOAT;
}
bool withLossScaling(const Ir& ir) {
  return ir.getSessionOptions().automaticLossScalingSettings.enabled;
}
bool withPipelining(const Ir& ir) { return ir.getSessionOptions().enablePipelining; }
bool withPatterns(const Ir& ir) { return ir.getPatterns().recognisesOperators(); }

struct Transform {
  std::string_view name;
  void (*run)(Graph&);
  bool (*applies)(const Ir&) = always;
};

/// For a transform that needs to see no more than one graph at a time.
template <void (*run)(Graph&)>
void withBodies(Graph& graph) {
  for (const LoopOp* op : loopsIn(graph)) withBodies<run>(op->body());
  run(graph);
}

constexpr auto pipeline = std::to_array<Transform>({
    {"recognise-gelu", withBodies<recogniseGelu>, withPatterns},
    {"recognise-log-softmax", withBodies<recogniseLogSoftmax>, withPatterns},
    {"pass-through-quantization", passThroughQuantization, inTraining},
    {"place-virtual-graphs", placeVirtualGraphs},  // Before the ops that inherit a place are made.
    {"number-stages", numberStages, withPipelining},
    {"mix-precision", mixPrecision, inMixedPrecision},
    {"insert-loss-scale-proxies", insertLossScaleProxies, withLossScaling},
    {"differentiate", differentiate, inTraining},
    {"add-optimizer", addOptimizer, inTraining},
    // Gradients are made for all inputs. This drops those that nobody wants.
    {"prune", withBodies<prune>},
    {"scale-loss", scaleLoss, withLossScaling},  // After prune, to track no dead gradient.
    {"fold-constants", withBodies<foldConstants>, inTraining},
    {"convert-weights-at-uses", convertWeightsAtUses},
    {"mark-shared-views", withBodies<markSharedViews>},
    {"mark-recomputation", markRecomputation, inTraining},
    {"recompute", recompute, inTraining},
    {"build-pipeline", buildPipeline, withPipelining},
});

}  // namespace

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

void applyTransforms(Graph& graph) {
  const Ir& ir = graph.getIr();
  checkOptions(ir);
  for (const Transform& transform : pipeline) {
    if (!transform.applies(ir)) continue;
    logPass(transform.name, [&] { transform.run(graph); }, [&] { return toString(graph); });
  }
}

}  // namespace abele
