#include "testutil/test_graphs/graph_test_models.hpp"

#include <numeric>

#include "graph/ir/op_lowering.hpp"
#include "graph/ir/registry.hpp"
#include "popart/op/call.hpp"
#include "popops/ElementWise.hpp"

namespace abele {
namespace {

// Abele's own operators have no copying or in-place twins, so the two that the model needs are
// here.

Operator copyingSlice() {
  Operator definition = *findOperator(onnxDomain, "Slice", newestOpset);
  definition.isView = false;
  definition.lower = [view = definition.lower](const Node& n, Lowering& l) {
    return l.duplicate(view(n, l)[0]);
  };
  return definition;
}

const Operator addLhsInplace{
    .name = "AddLhsInplace",
    .domain = graphcoreDomain,
    .inputs = {2},
    .infer = likeInput,
    .lower =
        [](const Node&, Lowering& l) {
          popops::addInPlace(l.graph, l.inputs[0], l.inputs[1], l.program, l.name);
          return l.inputs[0];
        },
    .isView = true,
    .modifiesInput = true,
};

Value copyOfRows(Value x, std::int64_t begin, std::int64_t end) {
  static const Operator definition = copyingSlice();
  return instantiate(x.graph(), definition, newestOpset, x,
                     {{"starts", Shape{begin}}, {"ends", Shape{end}}}, 1)[0];
}

Value addInPlace(Value a, Value b) {
  return instantiate(a.graph(), addLhsInplace, 1, {a, b}, {}, 1)[0];
}

Value addInput(Graph& subgraph, Value like) {
  return subgraph.inputs.emplace_back(subgraph.addTensor({}, TensorType::Stream, like.info()));
}

/// Names the value and the op that makes it.
Value label(const std::string& opName, const TensorId& id, Value value) {
  value->getProducer()->settings.name = opName;
  return named(value, id);
}

void buildModel1(popart::Ir& ir) {
  Graph& graph = ir.getMainGraph();
  const auto variable = [&](const TensorId& id) {
    Array counting(DataType::INT32, {4, 4});
    std::iota(counting.data<int>(), counting.data<int>() + counting.size(), 0);
    return graph.addTensor(id, TensorType::Variable, {counting.type(), counting.shape()}, counting);
  };
  const Value t0 = variable("t0");
  const Value t4 = variable("t4");
  const Value t1 = label("Slice0", "t1", copyOfRows(t0, 0, 1));
  const Value t2 = label("Slice1", "t2", copyOfRows(t0, 1, 3));
  const Value t3 = label("Slice2", "t3", slice(t0, 0, 3, 4));
  graph.constraints[t1->getProducer()] = {t2->getProducer(), t3->getProducer()};

  Graph& update = ir.createGraph("sub0");
  const Value weight = addInput(update, t3);
  update.outputs = {addInPlace(weight, -addInput(update, t1)).get()};
  label("Call0", "t7", popart::CallOp::add(graph, update, {t3.get(), t1.get()}, {0})->outTensor(0));

  Graph& identity = ir.createGraph("sub1");
  identity.outputs = {call("Identity", addInput(identity, t2)).get()};
  label("Call1", "t8", popart::CallOp::add(graph, identity, {t2.get()})->outTensor(0));

  const Value t6 = label("Concat", "t6", concat({t1, t1, t3, t3}, 0));
  label("AddLhsInplace", "t5", addInPlace(t4, t6));
  ir.setDataFlow({1, std::vector<TensorId>{"t3"}});
}

}  // namespace
}  // namespace abele

GraphTestModel1::GraphTestModel1() { abele::buildModel1(ir_); }
