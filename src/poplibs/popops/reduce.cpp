#include <algorithm>
#include <numbers>
#include <tuple>

#include "poplibs/checks.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Reduce.hpp"

namespace popops {
namespace {

using abele::Axes;
using abele::Shape;
using abele::poplibs::check;
using abele::poplibs::widened;
using abele::program::Reducer;
using poplar::DebugContext;
using poplar::Graph;
using poplar::OptionFlags;
using poplar::Tensor;
using poplar::Type;
using poplar::program::Sequence;
using namespace expr;

Reducer reducerOf(Operation operation) {
  switch (operation) {
    case Operation::MUL: return Reducer::Multiply;
    case Operation::MIN:
    case Operation::LOGICAL_AND: return Reducer::Min;
    case Operation::MAX:
    case Operation::LOGICAL_OR: return Reducer::Max;
    default: return Reducer::Add;
  }
}

/// The type that loses nothing of either.
Type accumulatorOf(Operation operation, const Type& input, const Type& output) {
  if (operation == Operation::LOGICAL_AND || operation == Operation::LOGICAL_OR) {
    return poplar::BOOL;
  }
  const auto range = [](const Type& type) {
    return std::tuple(type.isFloatingPoint(), sizeOf(abele::dataTypeOf(type)),
                      type != poplar::BOOL);
  };
  return widened(std::ranges::max(input, output, {}, range));
}

Any logAddExp(const Any& a, const Any& b) {
  // Two equal infinities have no difference.
  return Max(a, b) + Select(std::numbers::ln2, Log1p(Exp(-Abs(a - b))), a == b);
}

Shape withoutOnes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// One call of reduce. Whatever goes before or after the reduction proper is a plain Map.
class Reduction {
 public:
  Reduction(Graph& graph, const Tensor& input, const std::vector<std::size_t>& dimensions,
            Sequence& prog, const DebugContext& debugContext, const OptionFlags& options)
      : graph_(graph),
        prog_(prog),
        name_(abele::nameOf({debugContext, "reduce"})),
        input_(input),
        axes_(dimensions.begin(), dimensions.end()),
        kept_(abele::otherAxes(axes_, input.rank())) {
    abele::requireKnownOptions(options, {"accumType.interTile", "accumType.inVertex"}, name_);
    const Shape& shape = abele::viewOf(graph, input, name_).shape();
    check(axes_.size() + kept_.size() == shape.size(),
          "{}: {} are not distinct dimensions of the shape {}", name_, dimensions, shape);
    shape_ = abele::pick(shape, kept_);
  }

  Tensor newOutput(const Type& type) const {
    Axes order;
    for (const std::int64_t axis : abele::viewOf(input_).memoryOrder()) {
      const auto place = std::ranges::find(kept_, axis);
      if (place != kept_.end()) order.push_back(place - kept_.begin());
    }
    return abele::addVariable(graph_, abele::dataTypeOf(type), shape_, order, name_)
        .reinterpret(type);
  }

  void into(const Tensor& anyShape, const ReduceParams& params) const {
    const Shape& given = abele::poplibs::writeableView(graph_, anyShape, name_).shape();
    check(withoutOnes(given) == withoutOnes(shape_),
          "{}: the result has the shape {}, but its output has {}", name_, shape_, given);
    const Tensor output = anyShape.reshape(std::vector<std::size_t>(shape_.begin(), shape_.end()));
    const Type type = accumulatorOf(params.op, input_.elementType(), output.elementType());
    const Reducer reducer = reducerOf(params.op);
    checkParams(params, type);

    const bool isPlain = params.op != Operation::SQUARE_ADD && params.op != Operation::LOG_ADD &&
                         !params.update && !params.useScale;
    if (isPlain && input_.elementType() == output.elementType() &&
        type == widened(output.elementType())) {
      append(reducer, input_, output);
    } else if (params.op == Operation::LOG_ADD) {
      finish(logSumExp(type), params, output);
    } else {
      const Any x = Cast(_1, type);
      finish(reduced(reducer, params.op == Operation::SQUARE_ADD ? x * x : x, {input_}), params,
             output);
    }
  }

 private:
  void checkParams(const ReduceParams& params, const Type& type) const {
    const Reducer reducer = reducerOf(params.op);
    check(reducer == Reducer::Add || (!params.update && !params.useScale),
          "{}: update and scale need ADD, SQUARE_ADD or LOG_ADD", name_);
    check(type != poplar::BOOL || reducer == Reducer::Min || reducer == Reducer::Max,
          "{}: bool cannot be added or multiplied; give another output type", name_);
    check(params.op != Operation::LOG_ADD || type.isFloatingPoint(),
          "{}: LOG_ADD is not defined on {}", name_, type);
    if (!params.useScale) return;
    check(params.scale.numElements() == 1, "{}: the scale must have one element, not the shape {}",
          name_, abele::viewOf(graph_, params.scale, name_).shape());
  }

  void append(Reducer reducer, const Tensor& input, const Tensor& output) const {
    abele::append(prog_,
                  [reducer, axes = axes_, from = abele::viewOf(input), to = abele::viewOf(output),
                   name = name_](auto& builder) { builder.reduce(reducer, from, axes, to, name); });
  }

  Tensor reduced(Reducer reducer, const Any& term, const std::vector<Tensor>& tensors) const {
    const Tensor terms = map(graph_, term, tensors, prog_, name_);
    Tensor result = newOutput(terms.elementType());
    append(reducer, terms, result);
    return result;
  }

  Tensor logSumExp(const Type& type) const {
    const Tensor peak = reduced(Reducer::Max, Cast(_1, type), {input_});
    const Tensor shift = map(graph_, Select(_1, 0, IsFinite(_1)), {peak}, prog_, name_);
    std::vector<std::size_t> broadcastable = input_.shape();
    for (const std::int64_t axis : axes_) broadcastable[axis] = 1;
    const Tensor sum =
        reduced(Reducer::Add, Exp(Cast(_1, type) - _2), {input_, shift.reshape(broadcastable)});
    return map(graph_, Log(_1) + _2, {sum, shift}, prog_, name_);
  }

  void finish(const Tensor& result, const ReduceParams& params, const Tensor& output) const {
    const bool inLogs = params.op == Operation::LOG_ADD;
    Type type = result.elementType();
    if (params.useScale) type = accumulatorOf(params.op, type, params.scale.elementType());
    std::vector tensors{output, result};
    Any value = Cast(_2, type);
    if (params.useScale) {
      tensors.push_back(params.scale.reshape({}));
      value = inLogs ? value + Cast(_3, type) : value * Cast(_3, type);
    }
    if (params.update) value = inLogs ? logAddExp(Cast(_1, type), value) : Cast(_1, type) + value;
    mapInPlace(graph_, Cast(value, output.elementType()), tensors, prog_, name_);
  }

  Graph& graph_;
  Sequence& prog_;
  std::string name_;
  Tensor input_;
  Axes axes_;
  Axes kept_;
  Shape shape_;
};

}  // namespace

Tensor reduce(Graph& graph, const Tensor& input, const Type& outputType,
              const std::vector<std::size_t>& dimensions, const ReduceParams& params,
              Sequence& prog, const DebugContext& debugContext, const OptionFlags& options) {
  check(!params.update, "reduce: there is no output to update; call reduceWithOutput");
  const Reduction reduction(graph, input, dimensions, prog, debugContext, options);
  Tensor output = reduction.newOutput(outputType);
  reduction.into(output, params);
  return output;
}

Tensor reduce(Graph& graph, const Tensor& input, const std::vector<std::size_t>& dimensions,
              const ReduceParams& params, Sequence& prog, const DebugContext& debugContext,
              const OptionFlags& options) {
  return reduce(graph, input, input.elementType(), dimensions, params, prog, debugContext, options);
}

void reduceWithOutput(Graph& graph, const Tensor& input, const Tensor& output,
                      const std::vector<std::size_t>& dimensions, const ReduceParams& params,
                      Sequence& prog, const DebugContext& debugContext,
                      const OptionFlags& options) {
  Reduction(graph, input, dimensions, prog, debugContext, options).into(output, params);
}

}  // namespace popops
