// Operators that print, or that keep values in a remote buffer. They run in the model's order.

#include <algorithm>

#include "core/limits.hpp"
#include "graph/ir/evaluate.hpp"
#include "graph/ir/extent.hpp"
#include "graph/ir/loop_op.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ops/families.hpp"
#include "poplibs/lookup.hpp"

namespace abele::ops {
namespace {

std::string titleOf(const Node& n) {
  const std::string title = n.text("title", "");
  return title.empty() ? n.input()->id : title;
}

const Operator printTensor{
    .name = "PrintTensor",
    .domain = graphcoreDomain,
    .infer = likeInput,
    .gradient =
        [](const Node& n, Value dy) {
          if (!n.flag("print_gradient", true)) return dy;
          return call(*n.op().definition, dy, {{"title", titleOf(n) + "_gradient"}});
        },
    .lower =
        [](const Node& n, Lowering& l) {
          l.program.add(poplar::program::PrintTensor(titleOf(n), l.inputs[0], l.name));
          return l.inputs[0];
        },
    .isView = true,
    .hasSideEffect = true,
    .keptAxes = pointByPoint,
};

// A remote buffer is a table with a row for each offset, which keeps its values between runs.

void checkRemoteAccess(const Node& n) {
  n.integer("bufferid");
  const Value offset = n.input(1);
  require(!offset || (isInteger(offset.type()) && offset.size() == 1),
          "the offset must be one integer, but is {}", offset ? toString(offset.info()) : "");
}

/// Those of the graph and of the bodies within it, each with the loop that it lies in.
void addAccesses(const Graph& graph, const LoopOp* around, std::int64_t buffer,
                 std::vector<std::pair<const Op*, const LoopOp*>>& accesses) {
  for (const auto& [id, op] : graph.getOps()) {
    if (const LoopOp* loop = asLoop(*op)) addAccesses(loop->body(), loop, buffer, accesses);
    if (op->opid.type.starts_with("Remote") && Node(*op).integer("bufferid") == buffer)
      accesses.emplace_back(op.get(), around);
  }
}

/// Enough for every access to the node's buffer.
std::int64_t rowCount(const Node& n) {
  std::int64_t rows = 1;
  bool isStated = false;
  bool isNeeded = false;
  std::vector<std::pair<const Op*, const LoopOp*>> accesses;
  addAccesses(n.graph().getIr().getMainGraph(), nullptr, n.integer("bufferid"), accesses);
  for (const auto& [op, loop] : accesses) {
    const Node other(*op);
    require(other.input().info() == n.input().info(), "buffer {} holds {} here, but {} in {}",
            n.integer("bufferid"), toString(n.input().info()), toString(other.input().info()),
            op->str());
    rows = std::max(rows, other.integer("repeats", 1));
    isStated |= other.has("repeats");
    const Value offset = other.input(1);
    if (offset && offset->isConstant()) {
      const std::int64_t row = evaluate(offset)[0].toVector<std::int64_t>()[0];
      rows = std::max(rows, std::min(row, mostElements) + 1);
    } else if (offset && loop != nullptr && loop->isFixed() &&
               isSameCount(offset, loop->parameter(0))) {
      rows = std::max(rows, loop->most);
    } else if (offset) {
      isNeeded = true;
    }
  }
  require(isStated || !isNeeded,
          "buffer {} has an offset that is not constant, so one of its nodes needs the attribute "
          "'repeats', the number of tensors that it holds",
          n.integer("bufferid"));
  return rows;
}

const poplar::Tensor& bufferOf(const Node& n, Lowering& l) {
  poplar::Tensor& buffer = l.owner.remoteBuffers[n.integer("bufferid")];
  if (!buffer.valid()) {
    buffer = l.allocate({n.input().type(), concatenated({rowCount(n)}, n.input().shape())});
  }
  return buffer;
}

/// With the rank of the buffer.
poplar::Tensor offsetOf(const Node& n, Lowering& l) {
  const Shape ones(n.input().rank() + 1, 1);
  return n.input(1) ? l.tensor(l.view(1).reshape(ones))
                    : addConstant(l.graph, Array(DataType::INT32, ones), l.name);
}

/// (tensor, optional offset) has no output.
const Operator remoteStore{
    .name = "RemoteStore",
    .domain = graphcoreDomain,
    .inputs = {1, 2},
    .infer =
        [](const Node& n) {
          checkRemoteAccess(n);
          return Several<TensorInfo>();
        },
    .lower =
        [](const Node& n, Lowering& l) {
          poplibs::scatterAlong(l.graph, bufferOf(n, l), offsetOf(n, l), l.inputs[0].expand({0}), 0,
                                {}, l.program, l.name);
          return Several<poplar::Tensor>();
        },
    .hasSideEffect = true,
};

/// (a tensor that gives the type and shape, optional offset) gives what was last stored, or zeros.
const Operator remoteLoad{
    .name = "RemoteLoad",
    .domain = graphcoreDomain,
    .inputs = {1, 2},
    .infer =
        [](const Node& n) {
          checkRemoteAccess(n);
          return n.input().info();
        },
    .gradient = noGradient,
    .lower =
        [](const Node& n, Lowering& l) {
          return poplibs::gatherAlong(l.graph, bufferOf(n, l), offsetOf(n, l), 0, {}, l.program,
                                      l.name)[0];
        },
    .hasSideEffect = true,
};

}  // namespace

Operators sideEffects() { return {printTensor, remoteStore, remoteLoad}; }

}  // namespace abele::ops
