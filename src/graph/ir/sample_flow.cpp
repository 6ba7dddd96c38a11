#include "graph/ir/sample_flow.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <unordered_map>
#include <unordered_set>

#include "graph/ir/evaluate.hpp"
#include "graph/ir/loop_op.hpp"

namespace abele {
namespace {

/// Finds out whether indices stay within their own samples, as those of x[arange(n), last] do.
class OwnIndices {
 public:
  explicit OwnIndices(std::int64_t count) : count_(count) {}

  /// The stride of the samples among indices into `size` rows, of which each sample has `rows` in
  /// a run. Absent unless each index points into a sample of its own.
  std::optional<std::int64_t> strideOf(Value indices, std::int64_t size, std::int64_t rows) {
    Shape owners;
    try {
      const Value offsets = withoutData(indices, 0);
      if (!offsets) return std::nullopt;
      owners = evaluate(offsets)[0].toVector<std::int64_t>();
    } catch (const InternalError&) {
      throw;
    } catch (const Error&) {
      return std::nullopt;  // Zeros need not be valid data.
    }
    for (std::int64_t& each : owners) each = (each < 0 ? each + size : each) / rows % count_;
    const std::int64_t stride = std::ranges::find(owners, 1) - owners.begin();
    if (stride == 0 || std::ssize(owners) % (stride * count_) != 0) return std::nullopt;
    for (std::int64_t i = 0; i < std::ssize(owners); ++i) {
      if (owners[i] != i / stride % count_) return std::nullopt;
    }
    return stride;
  }

 private:
  /// The integers as they are if all that comes from the data is 0. None if no constant among
  /// their sources could count the samples.
  Value withoutData(Value value, int depth) {
    constexpr int deepest = 32;
    if (value->isConstant()) return value.size() % count_ == 0 ? value : Value();
    if (isFloat(value.type()) || !value->hasProducer() || depth == deepest) return {};
    if (const auto known = known_.find(value.get()); known != known_.end()) return known->second;
    if (asLoop(*value->getProducer()) != nullptr || value->getProducer()->definition->isCounted)
      return {};
    const Node node(*value->getProducer());
    Values inputs = node.inputs();
    Values counted = inputs;
    for (Value& each : counted) each = each ? withoutData(each, depth + 1) : each;
    if (std::ranges::count(counted, Value()) == std::ssize(counted))
      return known_[value.get()] = {};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] && !inputs[i]->isConstant())
        inputs[i] = counted[i] ? counted[i] : zerosLike(inputs[i]);
    }
    const Values outputs =
        emit(node.graph(), *node.op().definition, inputs, node.attributes(), node.outputCount());
    for (std::int64_t i = 0; i < node.outputCount(); ++i) known_[node.output(i).get()] = outputs[i];
    return known_[value.get()];
  }

  std::int64_t count_;
  std::unordered_map<const popart::Tensor*, Value> known_;
};

class SampleFollower {
 public:
  using enum SampleFlow::Kind;
  using enum SampleFlow::Cause;

  explicit SampleFollower(std::int64_t count) : count_(count), ownIndices_(count) {}

  const SampleFlow& of(Value value) { return flows_[value.get()]; }

  void enter(Value input, std::int64_t axis) {
    if (input.size() == 0) return;
    flows_[input.get()] = {Apart, elementCount(input.sizes(axis, input.rank())) / count_};
  }

  void follow(const Graph& graph) {
    std::vector<const Op*> ops;
    for (const auto& [id, op] : graph.getOps()) ops.push_back(op.get());
    for (const Op* op : ops) asLoop(*op) != nullptr ? followLoop(*asLoop(*op)) : follow(*op);
  }

 private:
  void follow(const Node& node) {
    for (std::int64_t i = 0; i < node.outputCount(); ++i) {
      const Value output = node.output(i);
      if (output && output.size() > 0) flows_[output.get()] = into(output, node);
    }
  }

  /// Goes through the body until no turn would change what the next one gets.
  void followLoop(const LoopOp& op) {
    for (std::size_t i = 1; i < op.input->slots.size(); ++i) {
      flows_[op.parameter(i).get()] = of(op.inTensor(i));
      if (op.isCaptured(i)) outside_[op.parameter(i).get()] = outermost(op.inTensor(i));
    }
    for (std::size_t round = 0, changes = 1; changes > 0; ++round) {
      follow(op.body());
      changes = 0;
      for (std::size_t i = 1; op.isCarried(i); ++i) {
        SampleFlow& carried = flows_[op.parameter(i).get()];
        const SampleFlow next = carriedOn(op, i, /*isLast=*/round > 2 * op.carriedCount);
        if (next.kind != carried.kind || next.cause != carried.cause ||
            next.factors != carried.factors)
          ++changes;
        carried = next;
      }
    }
    const bool isSteered = of(op.inTensor(0)).kind != Absent || of(op.result(0)).kind != Absent;
    for (std::size_t i = 0; i < op.output->slots.size(); ++i) {
      SampleFlow flow = of(op.isCarried(i) ? op.parameter(i) : op.result(i));
      if (isSteered && flow.kind != Mixed) flow = mixedAt(op);
      if (op.outInfo(i).nelms() > 0) flows_[op.outTensor(i)] = flow;
    }
  }

  /// What a carried value may be in any turn, going by the two that have been seen.
  SampleFlow carriedOn(const LoopOp& op, std::size_t index, bool isLast) {
    const SampleFlow& before = of(op.parameter(index));
    const SampleFlow& after = of(op.result(index));
    if (before.kind == Mixed && (after.kind != Mixed || after.cause <= before.cause)) return before;
    if (after.kind == Absent) return before;
    if (after.kind == Mixed) return after;
    const Value first = outermost(op.inTensor(index));
    if (before.kind == Absent) {
      const bool startsByPlace = after.kind == Apart && first->isConstant() &&
                                 !isInteger(first.type()) && variesAlong(first, after.stride);
      return startsByPlace ? mixedAt(op) : after;
    }
    const bool agrees = before.kind == after.kind && before.stride == after.stride &&
                        (!isLast || before.factors == after.factors);
    return agrees ? after : mixedAt(op);
  }

  /// What a body has captured, as the graph that made it has it.
  Value outermost(Value value) const {
    const auto found = outside_.find(value.get());
    return found != outside_.end() ? found->second : value;
  }

  static SampleFlow mixedAt(const Node& node, SampleFlow::Cause cause = Arithmetic) {
    return {.kind = Mixed, .meeting = node.op().settings.origin, .cause = cause};
  }

  SampleFlow into(Value output, const Node& node) {
    SampleFlow most;
    for (const Value input : node.inputs()) {
      const SampleFlow& flow = of(input);
      if (std::pair(flow.kind, flow.cause) > std::pair(most.kind, most.cause)) most = flow;
    }
    if (most.kind == Mixed && node.op().definition->isCounted)
      most.cause = std::max(most.cause, Picking);
    if (most.kind == Summed) return ofSums(node, most);
    if (most.kind != Apart || node.op().opid.type == "Reshape") return most;
    if (!node.op().definition->keptAxes) return mixedAt(node);

    std::optional<std::int64_t> agreed;
    for (std::size_t i = 0; i < node.op().input->slots.size(); ++i) {
      if (of(node.input(i)).kind == Absent) continue;
      const auto stride = carried(node, i, of(node.input(i)).stride, output);
      if (!stride) return alongSamples(node, output);
      if (agreed.value_or(*stride) != *stride) return mixedAt(node);
      agreed = stride;
    }
    SampleFlow apart{Apart, agreed.value_or(0)};
    // Integers may be offsets that keep each sample's indices to its own rows.
    for (std::size_t i = 0; i < node.op().input->slots.size() && !isInteger(output.type()); ++i) {
      if (variesByPlace(node, i, apart.stride, output)) return mixedAt(node);
    }
    return apart;
  }

  /// Whether a constant input treats a sample by its place in the batch, as arange(n) does.
  bool variesByPlace(const Node& node, std::size_t index, std::int64_t stride, Value output) {
    const Value input = outermost(node.input(index));
    const std::optional<std::int64_t> axis = axisOfSamples(output.shape(), stride, count_);
    if (!input || !input->isConstant() || !axis) return false;
    const Axes kept = node.op().definition->keptAxes(node, index);
    const std::int64_t own = std::ranges::find(kept, *axis) - kept.begin();
    if (own >= input.rank() || input.shape()[own] != output.shape()[*axis]) return false;

    const std::int64_t run =
        stride / rowMajorStrides(output.shape())[*axis] * rowMajorStrides(input.shape())[own];
    return variesAlong(input, run);
  }

  /// Whether a constant differs between samples that have `run` elements in a row.
  bool variesAlong(Value input, std::int64_t run) {
    const auto [known, isNew] = varies_.try_emplace({input.get(), run});
    if (!isNew) return known->second;
    const Array values = evaluate(input)[0];
    const std::size_t each = run * sizeOf(values.type());
    for (std::size_t at = 0; at < values.byteSize(); at += each * count_)
      known->second |=
          std::memcmp(values.bytes() + at, values.bytes() + at + each, each * (count_ - 1)) != 0;
    return known->second;
  }

  /// Adds the single numbers that a value without samples is computed from.
  static void addNumbersIn(Value value, std::vector<double>& numbers) {
    std::unordered_set<const popart::Tensor*> seen;
    numbers.push_back(0);  // So that a term without any shows too.
    for (Values pending = value; !pending.empty();) {
      const Value next = pending.back();
      pending.pop_back();
      if (!next || !seen.insert(next.get()).second) continue;
      if (next->isConstant()) {
        if (next.size() == 1) numbers.push_back(evaluate(next)[0].toVector<double>().front());
      } else if (next->hasProducer()) {
        std::ranges::copy(Node(*next->getProducer()).inputs(), std::back_inserter(pending));
      }
    }
  }

  /// The stride in the output of samples that have this one in an input.
  std::optional<std::int64_t> carried(const Node& node, std::size_t index, std::int64_t stride,
                                      Value output) const {
    const Value input = node.input(index);
    const Axes kept = node.op().definition->keptAxes(node, index);
    if (input.shape() == output.shape() && kept == axisRange(0, input.rank())) return stride;
    const std::optional<std::int64_t> from = axisOfSamples(input.shape(), stride, count_);
    if (!from || kept[*from] == noAxis || output.shape()[kept[*from]] != input.shape()[*from])
      return std::nullopt;
    return stride / rowMajorStrides(input.shape())[*from] *
           rowMajorStrides(output.shape())[kept[*from]];
  }

  /// For an op that works along the samples of some input.
  SampleFlow alongSamples(const Node& node, Value output) {
    const std::string& type = node.op().opid.type;
    if (type == "ReduceSum" && axisOfSamples(node.input().shape(), of(node.input()).stride, count_))
      return {.kind = Summed, .factors = {1}, .meeting = node.op().settings.origin};
    if (type == "Take" || type == "AddAt" || type == "CombineAt") return ofLookup(node, output);
    // A product over the samples, with a matrix whose columns stand for them.
    if (type == "BatchedMatMul" && !sumsBothOverSamples(node)) return mixedAt(node, Links);
    return mixedAt(node, node.op().definition->isView ? Picking : Arithmetic);
  }

  bool sumsBothOverSamples(const Node& node) {
    const auto sumsOver = [&](Value x, std::int64_t axis) {
      return of(x).kind == Apart && axisOfSamples(x.shape(), of(x).stride, count_) == axis;
    };
    const std::int64_t rank = node.input().rank();
    return sumsOver(node.input(0), rank - 1) && sumsOver(node.input(1), rank - 2);
  }

  /// The inputs are a table whose rows are the samples', indices into it, and perhaps updates.
  SampleFlow ofLookup(const Node& node, Value output) {
    const Value table = node.input(0);
    const Value indices = node.input(1);
    const Value updates = node.input(2);
    const std::int64_t size = table.shape()[node.axis()];
    const std::int64_t rowSize = rowMajorStrides(table.shape())[node.axis()];
    const std::int64_t inTable =
        of(table).kind == Apart ? of(table).stride : size / count_ * rowSize;
    const auto own = axisOfSamples(table.shape(), inTable, count_) == node.axis()
                         ? ownIndices_.strideOf(indices, size, inTable / rowSize)
                         : std::nullopt;
    const auto axis = own ? axisOfSamples(indices.shape(), *own, count_) : std::nullopt;
    if (!own || !axis) return mixedAt(node, readsAnInput(indices) ? Links : Picking);
    const std::int64_t spread = *own / rowMajorStrides(indices.shape())[*axis] *
                                rowMajorStrides((updates ? updates : output).shape())[*axis];
    const auto agrees = [&](Value value, std::int64_t stride) {
      return of(value).kind == Absent || of(value).stride == stride;
    };
    if (!agrees(indices, *own) || !agrees(updates, spread)) return mixedAt(node, Picking);
    return {Apart, updates ? inTable : spread};
  }

  /// Whether the integers are an input's, and not, say, the order of some scores.
  static bool readsAnInput(Value indices) {
    std::unordered_set<const popart::Tensor*> seen;
    for (Values pending = indices; !pending.empty();) {
      const Value next = pending.back();
      pending.pop_back();
      if (!next || !seen.insert(next.get()).second) continue;
      if (next->tensorType() == TensorType::Stream) return true;
      if (!next->hasProducer() || !isInteger(next.type())) continue;
      const Node node(*next->getProducer());
      if (node.op().opid.type == "TopK") continue;
      std::ranges::copy(node.inputs(), std::back_inserter(pending));
    }
    return false;
  }

  /// Sums over the samples stay such under what is linear in them.
  SampleFlow ofSums(const Node& node, SampleFlow sums) {
    const auto is = [&](std::initializer_list<std::string_view> types) {
      return std::ranges::count(types, node.op().opid.type) > 0;
    };
    const SampleFlow& first = of(node.input(0));
    const SampleFlow& second = of(node.input(1));
    if (node.op().definition->keepsElements || is({"Neg", "ReduceSum"})) return sums;
    if (is({"Add", "Sub"}) && first.kind != Apart && second.kind != Apart) {
      sums.factors.clear();
      std::ranges::set_union(first.factors, second.factors, std::back_inserter(sums.factors));
      sums.otherNumbers = first.otherNumbers;
      std::ranges::copy(second.otherNumbers, std::back_inserter(sums.otherNumbers));
      if (first.kind == Absent || second.kind == Absent)
        addNumbersIn(node.input(first.kind == Absent ? 0 : 1), sums.otherNumbers);
      return sums;
    }
    if (is({"Mul", "Div"}) && (second.kind == Absent || (first.kind == Absent && is({"Mul"})))) {
      const Value other = node.input(second.kind == Absent ? 1 : 0);
      if (!other->isConstant() || !sums.otherNumbers.empty())
        addNumbersIn(other, sums.otherNumbers);
      if (!other->isConstant() || other.size() == 0) return sums;
      const double scale = std::abs(evaluate(other)[0].toVector<double>().front());
      for (double& factor : sums.factors) factor = is({"Mul"}) ? factor * scale : factor / scale;
      return sums;
    }
    return {.kind = Mixed, .meeting = sums.meeting};
  }

  std::int64_t count_;
  OwnIndices ownIndices_;
  std::unordered_map<const popart::Tensor*, SampleFlow> flows_;
  std::unordered_map<const popart::Tensor*, Value> outside_;
  std::map<std::pair<const popart::Tensor*, std::int64_t>, bool> varies_;
};

}  // namespace

std::optional<std::int64_t> axisOfSamples(const Shape& shape, std::int64_t stride,
                                          std::int64_t count) {
  const Shape strides = rowMajorStrides(shape);
  for (std::int64_t axis = 0; axis < std::ssize(shape) && stride > 0; ++axis) {
    if (strides[axis] == 0 || stride % strides[axis] != 0) continue;
    if (shape[axis] % (stride / strides[axis] * count) == 0) return axis;
  }
  return std::nullopt;
}

std::vector<SampleFlow> followSamples(Graph& graph, std::int64_t count,
                                      const std::map<std::string, std::int64_t>& axes,
                                      const Values& results) {
  SampleFollower follower(count);
  for (const auto& [name, axis] : axes) follower.enter(graph.getTensor(name), axis);
  follower.follow(graph);
  std::vector<SampleFlow> flows;
  for (const Value result : results) flows.push_back(follower.of(result));
  return flows;
}

}  // namespace abele
