// Every norm is Whiten and then ordinary arithmetic. The compiler fuses that with its neighbours,
// such as a ReLU and a residual sum, in both directions.

#include <algorithm>
#include <utility>

#include "graph/ir/counted_ops.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ir/replicas.hpp"
#include "graph/ir/schedule.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/window.hpp"
#include "popart/ir.hpp"
#include "poplibs/moments.hpp"

namespace abele::ops {
namespace {

Axes axesOf(const Node& n) { return normaliseAxes(n.ints("axes"), n.input().rank()); }

Value inverseDeviation(Value variance, double epsilon) { return 1 / sqrt(variance + epsilon); }

/// Splits off a factor that is constant along the axes, as a batch norm's scale is. The sums of
/// what remains are then the gradients of the bias and the scale, and are made once for both.
std::pair<Value, Value> factored(Value dy, const Axes& axes) {
  const Op* product = dy.producer("Mul");
  if (product == nullptr) return {dy, {}};
  const Value rest = Node(*product).input(0);
  const Value factor = Node(*product).input(1);
  const auto isConstantAlong = [&](std::int64_t axis) {
    const std::int64_t own = axis - (dy.rank() - factor.rank());
    return own < 0 || factor.shape()[own] == 1;
  };
  const bool splits = rest.shape() == dy.shape() && std::ranges::all_of(axes, isConstantAlong);
  return splits ? std::pair(rest, factor) : std::pair(dy, Value());
}

Value whitenGradient(const Node& n, const Gradients& gradients) {
  const Axes axes = axesOf(n);
  const double count = elementCount(pick(n.input().shape(), axes));
  const Value y = n.output(0);
  const auto [dy, factor] = factored(gradients[0] ? gradients[0] : zerosWithRowsOf(y), axes);
  // Both sums come before their first use, so that one pass can make the two.
  const Value total = sum(dy, axes);
  const Value weighted = sum(dy * y, axes);
  const Value scale = inverseDeviation(n.output(2), n.real("epsilon"));
  const Value offset = total / count;
  const Value slope = weighted / count;
  Value dx = (dy - offset - y * slope) * (factor ? scale * factor : scale);
  if (gradients[1]) dx = dx + gradients[1] / count;
  if (gradients[2]) dx = dx + y * (gradients[2] * (2 / count) / scale);
  return dx;
}

Values whitenWithExtents(const Node& n) {
  const Value x = n.input();
  if (!isLiveAlong(x, axesOf(n))) return onKeptAxes(n);
  const Value centre = mean(x, axesOf(n));
  const Value centred = x - centre;
  const Value variance = mean(centred * centred, axesOf(n));
  return {centred * inverseDeviation(variance, n.real("epsilon")), centre, variance};
}

/// Gives (x - mean) / sqrt(variance + epsilon), the mean and the biased variance, over the axes.
const Operator whitenOperator{
    .name = "Whiten",
    .domain = ownDomain,
    .infer =
        [](const Node& n) {
          requireFloat(n.input());
          Shape kept = n.input().shape();
          for (const std::int64_t axis : axesOf(n)) kept[axis] = 1;
          const TensorInfo statistic(n.input().type(), kept);
          return Several<TensorInfo>{n.input().info(), statistic, statistic};
        },
    .gradient = whitenGradient,
    .lower =
        [](const Node& n, Lowering& l) {
          const auto [mean, variance] =
              poplibs::moments(l.graph, l.inputs[0], axesOf(n), l.program, l.name);
          const poplar::Tensor scale =
              poplibs::inverseDeviation(l.graph, variance, n.real("epsilon"), l.program, l.name);
          return Several<poplar::Tensor>{
              poplibs::whiten(l.graph, l.inputs[0], mean, scale, l.program, l.name), mean,
              variance};
        },
    .keptAxes = [](const Node& n, std::size_t) { return allAxesBut(n, axesOf(n)); },
    .takesLiveRows = true,
    .withExtents = whitenWithExtents,
};

double epsilonOf(const Node& n) { return n.real("epsilon", 1e-5); }

/// In float, for a 16-bit type.
struct Whitened {
  Value y;
  Value mean;
  Value variance;
};

Whitened whiten(const Node& n, Value x, const Axes& axes) {
  const Values outputs =
      emit(n.graph(), whitenOperator, widen(x), {{"axes", axes}, {"epsilon", epsilonOf(n)}}, 3);
  return {outputs[0], outputs[1], outputs[2]};
}

/// Before opset 9, a batch norm may treat each element of a sample as a channel.
bool isPerElement(const Node& n) { return !n.flag("spatial", true) && n.input(1).rank() > 1; }

Value alongChannels(const Node& n, Value values) {
  const Value x = n.input();
  return cast(isPerElement(n) ? reshape(values, x.sizes(1, x.rank())) : perChannel(values, x),
              computeType(x.type()));
}

Value channelInput(const Node& n, std::size_t index) { return alongChannels(n, n.input(index)); }

/// Applies the node's scale and bias, one of each per channel.
Value rescaled(const Node& n, Value whitened) {
  const Value scale = channelInput(n, 1);
  const Value bias = channelInput(n, 2);
  return cast(whitened * scale + bias, n.input().type());
}

/// The value before the ops that only rename, reshape or cast it.
Value originOf(Value value) {
  while (value->hasProducer() && value->getProducer()->definition->keepsElements) {
    value = value->getProducer()->inTensor(0);
  }
  return value;
}

bool isComputed(Value origin) { return origin->hasProducer() && !origin->isConstant(); }

bool isComputedFrom(Value value, Value source) {
  const auto readsSource = [&](const Op* op) {
    return std::ranges::count(op->input->slots, source.get()) > 0;
  };
  return std::ranges::any_of(ancestors(value, [&](Value each) { return each == source; }),
                             readsSource);
}

/// A stored statistic is never trained. One that the graph computes takes a gradient.
Value givenStatistic(const Node& n, std::size_t input) {
  const Value values = channelInput(n, input);
  return isComputed(originOf(n.input(input))) ? values : detach(values);
}

/// Takes back what an earlier node was to store in the Variable, and gives that. Or else none.
Value takeAssigned(Value variable) {
  for (Op* reader : variable->getConsumers()) {
    if (!reader->modifiesIndex(0) || reader->inTensor(0) != variable.get()) continue;
    const Value assigned = reader->inTensor(1);
    variable.graph().eraseOp(reader);
    return assigned;
  }
  return {};
}

/// Gives a running statistic times `kept`, plus the batch's times `taken`, and in training stores
/// that. Nodes that share a statistic move it in turn, as the calls of one module do.
Value updatedStatistic(const Node& n, std::size_t input, Value batch, double kept, double taken) {
  const popart::Ir& ir = n.graph().getIr();
  const Value given = n.input(input);
  const Value origin = originOf(given);
  require(!ir.isTraining() || !isComputed(origin) || isComputedFrom(origin, originOf(n.input())),
          "its running statistic '{}' must be an initializer, so that it can be updated",
          given->id);
  const bool stores = ir.isTraining() && origin->tensorType() == TensorType::Variable;
  const Value earlier = stores ? takeAssigned(origin) : Value();
  const Value old = earlier ? cast(reshape(earlier, given.shape()), given.type()) : given;
  const Value blend = detach(alongChannels(n, old)) * kept + detach(batch) * taken;
  const Value updated = cast(reshape(blend, old.shape()), old.type());
  if (!stores) return updated;
  // The replicas keep one statistic between them, as they keep one set of weights.
  const Value next = meanOverReplicas(updated);
  // A step that overflows is then skipped, and must leave nothing behind that spoils later ones.
  const bool skips = ir.getSessionOptions().automaticLossScalingSettings.enabled;
  assign(origin, reshape(skips ? where(equal(next * 0, 0), next, old) : next, origin.shape()));
  return updated;
}

/// The running mean and variance after a batch whose size is known only at run time.
Values updatedByLiveRows(const Node& n, const Axes& axes, Value mean, Value variance) {
  const bool unbiases = n.graph().getIr().layerModes.unbiasedVariance;
  const Value count = cast(elementsAlong(n.input(), axes), mean.type());
  if (unbiases) variance = variance * count / (count - 1);
  const double kept = n.real("momentum", 0.9);
  const auto updated = [&](std::size_t input, Value batch) {
    const Value old = channelInput(n, input);
    const Value taken = where(less(count, unbiases ? 2 : 1), old, reshape(batch, old.shape()));
    return updatedStatistic(n, input, taken, kept, 1 - kept);
  };
  return {updated(3, mean), updated(4, variance)};
}

/// Before opset 14 the number of outputs picks the mode.
Values batchNormalization(const Node& n) {
  const Value x = n.input();
  requireFloat(x);
  const LayerModes& modes = n.graph().getIr().layerModes;
  const bool trains = n.opset() >= 14 ? n.flag("training_mode") : n.outputCount() > 1;
  if (!trains || modes.allEvaluate || modes.keptStatistics.contains(n.input(3)->id)) {
    const Value scale = channelInput(n, 1) * inverseDeviation(givenStatistic(n, 4), epsilonOf(n));
    const Value y = cast((widen(x) - givenStatistic(n, 3)) * scale + channelInput(n, 2), x.type());
    return trains ? Values{y, n.input(3), n.input(4), n.input(3), n.input(4)} : y;
  }
  const Axes axes = isPerElement(n) ? Axes{0} : otherAxes({1}, x.rank());
  auto [y, mean, variance] = whiten(n, x, axes);
  if (isLiveAlong(x, axes)) {
    require(n.op().opid.domain == onnxDomain,
            "the size of its batch must be known before the model runs");
    const Values running = updatedByLiveRows(n, axes, mean, variance);
    const auto listed = [&](Value batch) {
      return cast(reshape(batch, n.input(3).shape()), n.input(3).type());
    };
    return {rescaled(n, y), running[0], running[1], listed(mean), listed(variance)};
  }
  const double count = elementCount(pick(x.shape(), axes));
  const double unbiasing = count / std::max(count - 1, 1.0);
  const bool givesUnbiased = n.op().opid.domain == graphcoreDomain;
  if (givesUnbiased) variance = variance * unbiasing;
  // One value gives no estimate of a variance, so such a batch moves nothing.
  const double kept = modes.unbiasedVariance && count < 2 ? 1 : n.real("momentum", 0.9);
  const double taken = (1 - kept) * (modes.unbiasedVariance && !givesUnbiased ? unbiasing : 1);
  const Value result = rescaled(n, y);
  const auto likeRunning = [&](Value batch) {
    return cast(reshape(batch, n.input(3).shape()), n.input(3).type());
  };
  const Shape channels = channelInput(n, 3).shape();
  return {result, updatedStatistic(n, 3, reshape(mean, channels), kept, 1 - kept),
          updatedStatistic(n, 4, reshape(variance, channels), kept, taken), likeRunning(mean),
          likeRunning(variance)};
}

Values layerNormalization(const Node& n) {
  const Value x = n.input();
  const auto [whitened, mean, variance] = whiten(n, x, axisRange(n.axis(-1), x.rank()));
  Value y = whitened * cast(n.input(1), whitened.type());
  if (n.input(2)) y = y + cast(n.input(2), y.type());
  require(y.shape() == x.shape(), "the scale and the bias must broadcast to {}", x.shape());
  const DataType stash = n.dataType("stash_type", DataType::FLOAT);
  return {cast(y, x.type()), cast(mean, stash),
          cast(inverseDeviation(variance, epsilonOf(n)), stash)};
}

Value instanceNormalization(const Node& n) {
  return rescaled(n, whiten(n, n.input(), axisRange(2, n.input().rank())).y);
}

/// Also gives the mean and the inverse deviation of each group of each sample.
Values groupNormalization(const Node& n) {
  const Value x = n.input();
  const std::int64_t groups = n.integer("num_groups");
  require(x.rank() >= 2 && groups > 0 && x.shape()[1] % groups == 0,
          "the channels of {} cannot be split into {} groups", x.shape(), groups);
  const bool isStrided = n.graph().getIr().getSessionOptions().groupNormStridedChannelGrouping;
  const std::int64_t groupAxis = isStrided ? 2 : 1;
  Shape shape = x.shape();
  shape[1] /= groups;
  shape.insert(shape.begin() + groupAxis, groups);
  const auto [y, mean, variance] =
      whiten(n, reshape(x, shape), otherAxes({0, groupAxis}, x.rank() + 1));
  const auto listed = [&](Value statistic) {
    return cast(reshape(statistic, {statistic.size()}), x.type());
  };
  const Value result = rescaled(n, reshape(y, x.shape()));
  return {result, listed(mean), listed(inverseDeviation(variance, epsilonOf(n)))};
}

/// In opset 18 the scale and the bias have an entry for each group, and later one for each channel.
Value onnxGroupNormalization(const Node& n) {
  const Value x = n.input();
  const auto byChannel = [&](Value values) {
    if (n.opset() >= 21 || x.rank() < 2) return values;
    const Value channels = iota(n.graph(), x.shape()[1]);
    return gather(values, channels * values.size() / x.shape()[1]);
  };
  const Operator& graphcore = *findOperator(graphcoreDomain, "GroupNormalization", 1);
  return instantiate(n.graph(), graphcore, 1, {x, byChannel(n.input(1)), byChannel(n.input(2))},
                     n.attributes(), 1)[0];
}

Value rmsNormalization(const Node& n) {
  const Value x = widen(n.input());
  const Value y = x * inverseDeviation(mean(x * x, axisRange(n.axis(-1), x.rank())), epsilonOf(n));
  return cast(y * cast(n.input(1), y.type()), n.input(1).type());
}

Value meanVarianceNormalization(const Node& n) {
  const Value x = widen(n.input());
  Axes axes = normaliseAxes(n.ints("axes", Axes{0, 2, 3}), x.rank());
  if (axes.empty()) axes = axisRange(0, x.rank());
  const Value centred = x - mean(x, axes);
  return cast(centred / (sqrt(mean(centred * centred, axes)) + n.real("epsilon", 1e-9)),
              n.input().type());
}

Value lpNormalization(const Node& n) {
  const Value x = widen(n.input());
  const std::int64_t p = n.integer("p", 2);
  require(p == 1 || p == 2, "'p' must be 1 or 2, but is {}", p);
  const Value total = sum(p == 1 ? abs(x) : x * x, {n.axis(-1)});
  const Value safe = where(equal(total, 0), 1, total);
  return cast(x / (p == 1 ? safe : sqrt(safe)), n.input().type());
}

/// The channels become the field of a pool.
Value localResponseNormalization(const Node& n) {
  const Value x = widen(n.input());
  const std::int64_t size = n.integer("size");
  const std::int64_t points = elementCount(fieldOf(x.shape()));
  const Value squares = reshape(x * x, {x.shape()[0], 1, x.shape()[1], points});
  const Value means = averagePool(squares, {{"kernel_shape", Shape{size, 1}},
                                            {"pads", Shape{(size - 1) / 2, 0, size / 2, 0}},
                                            {"count_include_pad", 1}});
  const Value base = reshape(means, x.shape()) * n.real("alpha", 1e-4) + n.real("bias", 1);
  return cast(x * pow(base, scalarLike(base, -n.real("beta", 0.75))), n.input().type());
}

}  // namespace

Operators normalizations() {
  return takingLiveRows({
      whitenOperator,
      formula("BatchNormalization", {5}, batchNormalization),
      formula("BatchNormalization", {5}, batchNormalization).in(graphcoreDomain),
      formula("GroupNormalization", {3}, groupNormalization).in(graphcoreDomain),
      formula("LayerNormalization", {2, 3}, layerNormalization),
      formula("InstanceNormalization", {3}, instanceNormalization),
      formula("GroupNormalization", {3}, onnxGroupNormalization),
      formula("RMSNormalization", {2}, rmsNormalization),
      formula("MeanVarianceNormalization", {}, meanVarianceNormalization),
      formula("LpNormalization", {}, lpNormalization),
      formula("LRN", {}, localResponseNormalization),
  });
}

}  // namespace abele::ops
