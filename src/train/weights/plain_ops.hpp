// A quantised or a fused op hides the place where a new head or an adapter must act. Such an op is
// written again as the plain ones that it stands for.

#pragma once

#include <vector>

#include "graph/ir/model_graph.hpp"

namespace abele::train {

/// Puts the nodes in the op's place, and drops what only it has read.
void replaceOp(ModelGraph& model, ModelOp& op, const std::vector<OnnxNode>& nodes);

/// Turns a QLinear op, a QGemm or a QAttention into its float operator between DequantizeLinear and
/// QuantizeLinear, and a FusedGemm into a Gemm and its activation. Any other op stays.
void makePlain(ModelGraph& model, ModelOp& op);

}  // namespace abele::train
