#include "graph/ir/loop_op.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ir/schedule.hpp"
#include "popart/ir.hpp"
#include "poplibs/lookup.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Fill.hpp"

namespace abele {
namespace {

class LoopLowering {
 public:
  LoopLowering(const LoopOp& op, Lowering& outer)
      : op_(op), outer_(outer), inner_{outer.graph, turn_, {}, outer.name, outer.owner} {}

  Several<poplar::Tensor> lower() {
    using namespace popops::expr;
    Several<poplar::Tensor> outputs{startingAt(0, DataType::INT64)};
    const poplar::Tensor taken = outputs[0];
    number_ = op_.backwards ? map(_1 - _2 - 1, {outer_.inputs[0], taken}, turn_) : taken;
    outer_.owner.bind(op_.parameter(0), number_);
    for (std::size_t i = 1; i < outer_.inputs.size(); ++i) {
      const Value parameter = op_.parameter(i);
      const poplar::Tensor& given = outer_.inputs[i];
      outer_.owner.bind(parameter, op_.isCarried(i)
                                       ? outputs.emplace_back(carrierOf(parameter, given))
                                       : strided(given));
    }
    for (const Op* each : schedule(op_.body())) outer_.owner.lower(*each, turn_);

    while (outputs.size() < op_.output->slots.size()) outputs.push_back(collected(outputs.size()));
    const poplar::Tensor goesOn = op_.isFixed() ? poplar::Tensor() : startingAt(1, DataType::BOOL);
    if (op_.result(0)) copy(result(0), goesOn);
    carryOver(outputs);
    popops::mapInPlace(outer_.graph, _1 + 1, {taken}, turn_, outer_.name);

    if (op_.isFixed()) {
      outer_.program.add(poplar::program::Repeat(op_.most, turn_, outer_.name));
    } else {
      poplar::program::Sequence test;
      const poplar::Tensor runs = map(_1 && _2 < _3, {goesOn, taken, outer_.inputs[0]}, test);
      outer_.program.add(poplar::program::RepeatWhileTrue(test, runs, turn_, outer_.name));
    }
    return outputs;
  }

 private:
  poplar::Tensor result(std::size_t index) const {
    return outer_.owner.tensorFor(op_.result(index));
  }

  poplar::Tensor map(const popops::expr::Expr& formula, const std::vector<poplar::Tensor>& inputs,
                     poplar::program::Sequence& program) const {
    return popops::map(outer_.graph, formula, inputs, program, outer_.name);
  }

  void copy(const poplar::Tensor& from, const poplar::Tensor& to) {
    turn_.add(poplar::program::Copy(from, to, false, outer_.name));
  }

  poplar::Tensor startingAt(int value, DataType type) const {
    poplar::Tensor tensor = outer_.allocate({type, {}});
    popops::fill(outer_.graph, tensor, outer_.program, value, outer_.name);
    return tensor;
  }

  static bool isReshaped(Value value) {
    return std::ranges::any_of(value->getConsumers(), [](const Op* reader) {
      return reader->opid.type == "Reshape" ||
             (reader->opid.type == "Identity" && isReshaped(reader->outTensor(0)));
    });
  }

  /// In another order than the rows', a scatter would have each turn copy it all there and back.
  poplar::Tensor carrierOf(Value parameter, const poplar::Tensor& initial) const {
    if (!isReshaped(parameter)) return outer_.duplicate(initial);
    poplar::Tensor tensor = outer_.allocate(parameter.info(), axisRange(0, parameter.rank()));
    outer_.program.add(poplar::program::Copy(initial, tensor, false, outer_.name));
    return tensor;
  }

  /// A lookup in each turn would otherwise copy all of a table that has no strides.
  poplar::Tensor strided(const poplar::Tensor& tensor) const {
    const program::View& view = viewOf(tensor);
    return op_.most <= 1 || view.size() == 0 || view.asRegion() || view.isBroadcast()
               ? tensor
               : outer_.duplicate(tensor);
  }

  /// A constant may be evaluated before any op reads it.
  static bool isRead(Value output) {
    const popart::Ir& ir = output.graph().getIr();
    return !output->getConsumers().empty() || output->isConstant() || ir.isAnchored(output->id) ||
           output->id == ir.getFinalLossId();
  }

  poplar::Tensor collected(std::size_t index) {
    const Value output = op_.outTensor(index);
    if (!isRead(output)) {
      const poplar::Tensor zero = addConstant(outer_.graph, Array(output.type(), {}), outer_.name);
      return outer_.tensor(viewOf(zero).broadcastTo(output.shape()));
    }
    const poplar::Tensor entry = result(index).expand({0});
    Axes order = viewOf(entry).memoryOrder();
    std::ranges::stable_partition(order, [](std::int64_t axis) { return axis == 0; });
    poplar::Tensor all = outer_.allocate(output.info(), order);
    outer_.program.add(poplar::program::WriteUndef(all));
    if (op_.room < op_.most && !std::exchange(checksRoom_, true)) requireRoom();
    if (op_.room == 1) {
      copy(entry, all);
    } else {
      const poplar::Tensor place = outer_.tensor(viewOf(number_).reshape(Shape(entry.rank(), 1)));
      poplibs::scatterAlong(outer_.graph, all, place, entry, 0, {}, turn_, outer_.name);
    }
    return all;
  }

  void requireRoom() {
    using namespace popops::expr;
    const std::string message = fmt::format(
        "it has room to keep {} turns, for its outputs or its gradient, and takes more. Give the "
        "Loop a constant trip count",
        op_.room);
    const poplar::Tensor isFull = map(_1 >= op_.room, {number_}, turn_);
    turn_.add(poplar::program::AbortOnCondition(isFull, message, outer_.name));
  }

  /// All at once, since one may be a view of another. The compiler drops the copies that it can.
  void carryOver(const Several<poplar::Tensor>& carried) {
    std::vector<poplar::Tensor> next;
    for (std::size_t i = 1; op_.isCarried(i); ++i) next.push_back(inner_.duplicate(result(i)));
    for (std::size_t i = 1; op_.isCarried(i); ++i) copy(next[i - 1], carried[i]);
  }

  const LoopOp& op_;
  Lowering& outer_;
  poplar::program::Sequence turn_;
  Lowering inner_;
  poplar::Tensor number_;
  bool checksRoom_ = false;
};

}  // namespace

Several<poplar::Tensor> lowerLoop(const Node& node, Lowering& lowering) {
  return LoopLowering(*asLoop(node.op()), lowering).lower();
}

}  // namespace abele
