#include "train/steps/tolerance.hpp"

#include <map>
#include <set>

namespace abele::train {
namespace {

/// Whether each element of an operand meets weights in a product. The weights' gradient then has
/// the element as a factor, whatever masks the result.
bool multipliesAll(const ModelOp& op) {
  const bool recurs = op.is({"RNN", "GRU", "LSTM"}) && !op.operand(4);
  return recurs || op.is({"MatMul", "Gemm", "Conv", "ConvTranspose", "BatchNormalization",
                          "InstanceNormalization", "LayerNormalization", "GroupNormalization"});
}

bool castsToFloat(const ModelOp& op) {
  // ONNX's numbers for float, float16, double and bfloat16.
  return op.is({"Cast"}) &&
         std::set<std::int64_t>{1, 10, 11, 16}.contains(op.attributeOr<std::int64_t>("to", 0));
}

/// What is sure to be in the result, if the operand at `index` holds this. An op that is not listed
/// may select, compare or saturate.
Finiteness carriedBy(const ModelOp& op, std::size_t index, Finiteness held) {
  // Infinities of both signs soon meet.
  if (multipliesAll(op)) return Finiteness::NaN;
  const bool keepsAll =
      op.is({"Identity", "Flatten", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Expand",
             "Concat", "Dropout", "Add", "Sum", "Sub", "Mul", "Neg", "Abs", "AveragePool",
             "GlobalAveragePool", "ReduceMean", "ReduceSum"}) ||
      (op.is({"Div"}) && index == 0) || castsToFloat(op);
  const bool keepsNaN = op.is({"Div", "Pow", "Sqrt", "Exp", "Log", "Erf", "Relu", "LeakyRelu",
                               "Gelu", "Sigmoid", "Tanh", "Softmax", "LogSoftmax", "MaxPool"});
  return keepsAll || (keepsNaN && held == Finiteness::NaN) ? held : Finiteness::Finite;
}

bool spoils(const Network& network, const std::string& input, Finiteness kind, bool trains) {
  const Model& model = network.model();
  std::map<const void*, Finiteness> held = {{model.graph.find(input).get(), kind}};
  std::set<const void*> learnt;
  for (const std::string& weight : model.choice.trained)
    learnt.insert(model.graph.find(weight).get());

  for (const ModelOp* op : model.graph.ops()) {
    const Value result = op->result();
    if (op->isNested || !result || !network.dependsOn(result)) continue;
    const Values operands = op->operands();
    const auto isLearnt = [&](Value operand) { return learnt.contains(operand.get()); };
    const auto learntCount = std::ranges::count_if(operands, isLearnt);
    if (learntCount > 0 && !op->is({"Shape", "Size"})) learnt.insert(result.get());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const auto odd = held.find(operands[i].get());
      if (odd == held.end()) continue;
      if (trains && multipliesAll(*op) && learntCount > (isLearnt(operands[i]) ? 1 : 0))
        return true;
      if (const Finiteness next = carriedBy(*op, i, odd->second); next != Finiteness::Finite)
        held[result.get()] = std::max(held[result.get()], next);
    }
  }
  // A loss takes a score of minus infinity for a class that is ruled out.
  return held[model.graph.find(network.outputs().front()).get()] == Finiteness::NaN;
}

}  // namespace

Finiteness toleranceOf(const Network& network, const std::string& input, bool trains) {
  if (spoils(network, input, Finiteness::Infinite, trains)) return Finiteness::Finite;
  return spoils(network, input, Finiteness::NaN, trains) ? Finiteness::Infinite : Finiteness::NaN;
}

}  // namespace abele::train
