// A primitive on live rows is an op of a twin definition, which has the count as one more input.
// The twin hides that from the primitive's own functions. So those are written once, and no
// transform needs to know of counts.

#include "graph/ir/counted_ops.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "graph/ir/functions.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ir/registry.hpp"
#include "graph/ir/size_ranges.hpp"

namespace abele {
namespace {

/// The op as its primitive knows it. It is in no graph.
std::unique_ptr<Op> withoutCount(const Op& op, const Operator& primitive) {
  auto plain = std::make_unique<Op>(op);
  plain->definition = &primitive;
  plain->input->slots.assign(op.input->slots.begin(), op.input->slots.end() - 1);
  plain->output->slots = op.output->slots;
  for (const char* name : {liveInputsAttribute, liveOutputsAttribute, liveStepsAttribute})
    plain->attributes.erase(name);
  return plain;
}

/// All that the primitive's gradient sees has the op's own count, so that it checks none again.
Values countedGradient(const Node& n, const Operator& primitive, Gradients dy) {
  const Value count = n.op().input->slots.back();
  const Axes axes = n.ints(liveInputsAttribute);
  const std::unique_ptr<Op> plain = withoutCount(n.op(), primitive);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] != noAxis) plain->input->slots[i] = markLive(n.input(i), axes[i], count).get();
  }
  for (std::size_t i = 0; i < dy.size(); ++i) {
    if (dy[i]) dy[i] = withRowsOf(n.output(i), dy[i]);
  }
  Values dx = primitive.gradient(*plain, dy);
  for (std::size_t i = 0; i < dx.size(); ++i) {
    if (!dx[i] || axes[i] == noAxis) continue;
    // What a loop's body takes from outside has a fixed shape there, and so must its gradient.
    dx[i] = extentOf(n.input(i)) ? withRowsOf(n.input(i), dx[i])
                                 : withDeadRows(withRowsOf(plain->inTensor(i), dx[i]), 0);
  }
  return dx;
}

Several<poplar::Tensor> lowerCounted(const Node& n, const Operator& primitive, Lowering& l) {
  const program::View count = viewOf(l.inputs.back());
  l.inputs.pop_back();
  if (const std::int64_t axis = n.integer(liveStepsAttribute); axis != noAxis) {
    const Axes axes = n.ints(liveInputsAttribute);
    const std::size_t live = std::ranges::max_element(axes) - axes.begin();
    const program::LiveRows rows{axis, n.input(live).shape()[axes[live]]};
    append(l.program,
           [=, name = l.name](program::Builder& b) { b.useLiveRows(rows, count, name); });
  }
  Several<poplar::Tensor> results = primitive.lower(*withoutCount(n.op(), primitive), l);
  append(l.program, [](program::Builder& b) { b.useAllRows(); });
  return results;
}

Operator makeTwin(const Operator& primitive) {
  Operator twin = primitive;
  twin.isCounted = true;
  twin.inputs = {0, Operator::any};
  twin.staticInputs.clear();
  twin.inputOrder = nullptr;
  twin.infer = [&](const Node& n) { return primitive.infer(*withoutCount(n.op(), primitive)); };
  twin.lower = [&](const Node& n, Lowering& l) { return lowerCounted(n, primitive, l); };
  if (primitive.gradient) {
    twin.gradient = [&](const Node& n, const Gradients& dy) {
      return countedGradient(n, primitive, dy);
    };
  }
  if (primitive.keptAxes) {
    twin.keptAxes = [&](const Node& n, std::size_t input) {
      const bool isCount = input + 1 == n.op().input->slots.size();
      return isCount ? Axes() : primitive.keptAxes(*withoutCount(n.op(), primitive), input);
    };
  }
  return twin;
}

/// Like the definitions themselves, twins last as long as the program.
const Operator& twinOf(const Operator& primitive) {
  static std::mutex mutex;
  static std::map<const Operator*, Operator> twins;
  const std::scoped_lock lock(mutex);
  const auto [entry, isNew] = twins.try_emplace(&primitive);
  if (isNew) entry->second = makeTwin(primitive);
  return entry->second;
}

[[noreturn]] void refuseLiveAxis(const Node& n, Value input) {
  fail("{} cannot take '{}', since the size of its axis {} is known only at run time",
       n.op().opid.type, input->id, extentOf(input).value_or(Extent()).axis);
}

bool hasLiveAxis(Value value) { return extentOf(value).has_value(); }

/// Without the static inputs at the end, which have become attributes.
Values presentInputs(const Node& n) {
  Values inputs = n.inputs();
  while (!inputs.back()) inputs.pop_back();
  return inputs;
}

void requireLiveOnlyAlong(const Values& inputs, const Axes& axes) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    require(!hasLiveAxis(inputs[i]) || isLiveAlong(inputs[i], {axes[i]}),
            "it would work on two different axes whose sizes are known only at run time");
  }
}

/// An input with at most one live row, such as x[:1], is broadcast against one that may have more.
bool broadcastSingleRows(Values& inputs, const Axes& axes) {
  const auto mostOf = [&](std::size_t i) {
    const std::optional<Extent> extent = extentOf(inputs[i]);
    if (extent) return rangesIn(extent->count)[0].most;
    return axes[i] == noAxis ? 1.0 : static_cast<double>(inputs[i].shape()[axes[i]]);
  };
  // A live axis for one row has the bound 2.
  const auto isSingle = [&](std::size_t i) {
    return hasLiveAxis(inputs[i]) && inputs[i].shape()[axes[i]] == 2 && mostOf(i) <= 1;
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    for (std::size_t other = 0; other < inputs.size() && isSingle(i); ++other) {
      if (mostOf(other) <= 1) continue;
      const Value size = sizeAlong(inputs[other], axes[other]);
      inputs[i] = checked(slice(atBound(inputs[i]), axes[i], 0, 1),
                          logicalOr(equal(sizeAlong(inputs[i], axes[i]), 1), equal(size, 0)),
                          "an axis of size 0 does not broadcast to {}", size);
      return true;
    }
  }
  return false;
}

/// Zeros in the dead rows keep them from spoiling a gradient, and are valid indices.
Values runAtBound(const Node& n, const LiveAxes& axes) {
  Values inputs = presentInputs(n);
  const Value count = matchSizes(inputs, axes.inputs);
  for (Value& input : inputs) input = withDeadRows(input, 0);
  Values outputs = reapplied(n, inputs);
  for (Value& output : outputs) output = count ? markLive(output, axes.outputs, count) : output;
  return outputs;
}

}  // namespace

bool needsExtents(const Op& op) {
  const std::vector<popart::Tensor*>& inputs = op.input->slots;
  const auto isData = [&](const Operator::StaticInput& each) {
    return each.mayBeData && each.index < inputs.size() && inputs[each.index] != nullptr;
  };
  return !op.definition->isCounted && (std::ranges::any_of(inputs, hasLiveAxis) ||
                                       std::ranges::any_of(op.definition->staticInputs, isData));
}

Values applyWithExtents(const Node& node) {
  const Operator& definition = *node.op().definition;
  if (definition.withExtents) return definition.withExtents(node);
  if (!definition.expand || definition.keptAxes) return onKeptAxes(node);
  const Values inputs = node.inputs();
  if (!definition.takesLiveRows) refuseLiveAxis(node, *std::ranges::find_if(inputs, hasLiveAxis));
  return definition.expand(node);
}

Values reapplied(const Node& node, const Values& inputs) {
  return instantiate(node.graph(), *node.op().definition, node.opset(), inputs, node.attributes(),
                     node.outputCount());
}

Values onKeptAxes(const Node& node) {
  const Operator& definition = *node.op().definition;
  Values inputs = presentInputs(node);
  const std::size_t first = std::ranges::find_if(inputs, hasLiveAxis) - inputs.begin();
  const std::int64_t own = extentOf(inputs.at(first)).value_or(Extent()).axis;
  if (!definition.keptAxes) refuseLiveAxis(node, inputs[first]);
  LiveAxes axes{.outputs = definition.keptAxes(node, first).at(own)};
  if (axes.outputs == noAxis) refuseLiveAxis(node, inputs[first]);

  std::int64_t rank = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Axes kept = inputs[i] ? definition.keptAxes(node, i) : Axes();
    const std::int64_t axis = std::ranges::find(kept, axes.outputs) - kept.begin();
    axes.inputs.push_back(
        inputs[i] && axis < std::min(std::ssize(kept), inputs[i].rank()) ? axis : noAxis);
    rank = std::max(rank, std::ssize(kept));
  }
  requireLiveOnlyAlong(inputs, axes.inputs);
  if (definition.broadcasts && broadcastSingleRows(inputs, axes.inputs))
    return reapplied(node, inputs);
  if (definition.isView) return counted(node, axes);
  if (!definition.takesLiveRows) return runAtBound(node, axes);
  axes.steps = own + rank - inputs[first].rank();
  return counted(node, axes);
}

Values withNeutralRows(const Node& node, std::int64_t axis, double neutral) {
  const Value x = node.input();
  if (!isLiveAlong(x, {axis})) return onKeptAxes(node);
  return withRowsOf(x, reapplied(node, withDeadRows(x, neutral))[0]);
}

Values counted(const Node& node, const LiveAxes& axes) {
  Values inputs = presentInputs(node);
  requireLiveOnlyAlong(inputs, axes.inputs);
  const Value count = matchSizes(inputs, axes.inputs);
  if (!count) return reapplied(node, inputs);
  Axes live = axes.inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!hasLiveAxis(inputs[i])) live[i] = noAxis;
  }
  Attributes attributes = node.attributes();
  attributes[liveInputsAttribute] = live;
  attributes[liveOutputsAttribute] = axes.outputs;
  attributes[liveStepsAttribute] = axes.steps;
  inputs.push_back(count);
  return instantiate(node.graph(), twinOf(*node.op().definition), node.opset(), inputs,
                     std::move(attributes), node.outputCount());
}

}  // namespace abele
