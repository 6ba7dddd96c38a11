// Operators that follow the order along one axis.

#include "poplibs/ordering.hpp"

#include "graph/ir/op_lowering.hpp"
#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

/// The results are sorted whether or not the node asks for that.
const Operator topK{
    .name = "TopK",
    .inputs = {1, 2},
    .staticInputs = {{1, "k"}},
    .infer =
        [](const Node& n) {
          Shape shape = n.input().shape();
          const std::int64_t k = n.integer("k");
          require(0 <= k && k <= shape[n.axis(-1)], "axis {} of {} does not have {} elements",
                  n.axis(-1), shape, k);
          shape[n.axis(-1)] = k;
          return Several<TensorInfo>{inShape(n, shape), TensorInfo(DataType::INT64, shape)};
        },
    .gradient = [](const Node& n,
                   Value dy) { return addAt(zerosLike(n.input()), n.output(1), dy, n.axis(-1)); },
    .lower =
        [](const Node& n, Lowering& l) {
          const auto [values, indices] =
              poplibs::topK(l.graph, l.inputs[0], n.axis(-1), n.integer("k"),
                            n.flag("largest", true), l.program, l.name);
          return Several<poplar::Tensor>{values, indices};
        },
    .keptAxes = allButItsAxis,
};

const Operator cumSum{
    .name = "CumSum",
    .inputs = {1, 2},
    .staticInputs = {{1, "axis"}},
    .infer =
        [](const Node& n) {
          n.axis();
          return n.input().info();
        },
    .gradient =
        [](const Node& n, Value dy) {
          Attributes attributes = n.attributes();
          attributes["reverse"] = std::int64_t{!n.flag("reverse")};
          return call(*n.op().definition, dy, attributes);
        },
    .lower =
        [](const Node& n, Lowering& l) {
          return poplibs::cumulativeSum(l.graph, l.inputs[0], n.axis(),
                                        {n.flag("exclusive"), n.flag("reverse")}, l.program,
                                        l.name);
        },
    .keptAxes = allButItsAxis,
};

}  // namespace

Operators ordering() { return {topK, cumSum}; }

}  // namespace abele::ops
