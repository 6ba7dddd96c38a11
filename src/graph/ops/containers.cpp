// Sequences and optionals exist only on import. Their lengths are static like all shapes, so each
// is a list of tensors, and the operators that read one pick from the list. A list of equal shapes
// may be held as one tensor, so that its length costs no ops.

#include "graph/ops/containers.hpp"

#include <algorithm>
#include <array>

#include "graph/ir/extent.hpp"
#include "graph/ir/subgraph.hpp"
#include "graph/ir/unrolling.hpp"
#include "graph/ops/families.hpp"
#include "graph/ops/sequences.hpp"

namespace abele::ops {
namespace {

/// Holds its entries as inputs. Nothing computes from its output, so it is pruned.
Operator holder(std::string_view name) {
  return {
      .name = name,
      .domain = ownDomain,
      .inputs = {0, Operator::any},
      .infer = [](const Node&) { return TensorInfo(DataType::BOOL, {0}); },
      .lower = [](const Node&, Lowering&) -> poplar::Tensor {
        fail("a sequence or an empty optional cannot be a model's output, or be chosen by data");
      },
      .isCounted = true,  // So that entries keep their live axes.
  };
}

const Operator sequenceHolder = holder("Sequence");
/// Its entries lie along the first axis of its first input. The second is their number.
const Operator stackHolder = holder("Stack");
/// With no inputs it is unknown. Otherwise they are another of its kind, and one more entry.
const Operator tailHolder = holder("Tail");
const Operator nothing = holder("Nothing");

const Op* holderOf(Value value, std::string_view kind) {
  return beforeIdentities(value).producer(kind);
}

Value stackOf(Value entries) {
  require(!extentOf(entries) || isLiveAlong(entries, {0}),
          "the entries of a sequence must have sizes that are known before the model runs");
  return call(stackHolder, {atBound(entries), sizeAlong(entries, 0)});
}

/// The entries along a first axis, if the sequence is held so.
Value heldStack(Value sequence) {
  const Op* op = holderOf(sequence, "Stack");
  return op != nullptr ? markLive(op->inTensor(0), 0, op->inTensor(1)) : Value();
}

Value sequenceOf(const Node& n, const Values& entries) {
  return emit(n.graph(), sequenceHolder, entries)[0];
}

Values entriesOf(Value sequence) {
  if (const Value all = heldStack(sequence); all && !extentOf(all)) return unstack(all, 0);
  const Op* op = holderOf(sequence, "Sequence");
  require(op != nullptr, "'{}' must be a sequence whose entries do not depend on data",
          sequence->id);
  return Node(*op).inputs();
}

/// Counts a negative position from the end. `beyond` is 1 where the end itself is a position.
Values::iterator positionIn(const Node& n, Values& entries, std::int64_t beyond = 0) {
  const std::int64_t size = std::ssize(entries);
  const std::int64_t position = n.integer("position", size - 1 + beyond);
  require(-size <= position && position < size + beyond && size + beyond > 0,
          "a sequence of length {} has no position {}", size, position);
  return (position < 0 ? entries.end() : entries.begin()) + position;
}

/// The entries along a new first axis.
Value stacked(Value sequence) {
  const Value all = heldStack(sequence);
  return all ? all : stack(entriesOf(sequence), 0);
}

Value lengthOf(const Node& n) {
  const Op* op = holderOf(n.input(), "Stack");
  return op != nullptr ? op->inTensor(1)
                       : scalar(n.graph(), DataType::INT64, entriesOf(n.input()).size());
}

Value entryAtPosition(const Node& n) {
  Values entries = entriesOf(n.input());
  return *positionIn(n, entries);
}

Value entryAt(const Node& n) {
  static const Operator known =
      formula("SequenceAt", {2}, entryAtPosition).withStatic({{1, "position"}});
  if (n.input(1)->isConstant() && holderOf(n.input(), "Stack") == nullptr)
    return call(known, n.inputs());
  require(n.input(1).size() == 1, "the position must be one integer");
  return gather(stacked(n.input()), reshape(n.input(1), {}));
}

Value insert(const Node& n) {
  if (holderOf(n.input(), "Tail") != nullptr && !n.has("position"))
    return call(tailHolder, {n.input(0), n.input(1)});
  Values entries = entriesOf(n.input());
  entries.insert(positionIn(n, entries, 1), n.input(1));
  return sequenceOf(n, entries);
}

Value erase(const Node& n) {
  Values entries = entriesOf(n.input());
  entries.erase(positionIn(n, entries));
  return sequenceOf(n, entries);
}

Value splitToSequence(const Node& n) {
  const Value x = n.input();
  const std::int64_t axis = n.axis(0);
  const std::int64_t length = x.shape()[axis];
  Shape sizes = n.ints("split", Shape{1});
  const bool isEven = !n.has("split") || n.array("split").shape().empty();
  // PyTorch's unbind states the size 1 as well, and ONNX Runtime drops the axis for it.
  if (isEven && sizes[0] == 1 && !n.flag("keepdims", true))
    return stackOf(transpose(x, movingAxis(x.rank(), axis, 0)));
  require(!extentOf(x), "the shape of '{}' must be known before the model runs", x->id);
  if (isEven) {
    const std::int64_t chunk = sizes[0];
    require(chunk > 0, "'split' must be positive, but is {}", chunk);
    if (length % chunk == 0) {
      Shape shape = x.shape();
      shape[axis] = chunk;
      shape.insert(shape.begin() + axis, length / chunk);
      return stackOf(transpose(reshape(x, shape), movingAxis(x.rank() + 1, axis, 0)));
    }
    requireRoomForNodes(static_cast<double>(length) / static_cast<double>(chunk));
    sizes.assign(length / chunk, chunk);
    sizes.push_back(length % chunk);
  }
  if (sizes.empty()) return sequenceOf(n, {});
  return sequenceOf(n, split(x, axis, sizes));
}

Value joinStack(const Node& n, Value all) {
  const bool isNew = n.flag("new_axis");
  const std::int64_t axis = normaliseAxis(n.integer("axis"), all.rank() - (isNew ? 0 : 1));
  const Value moved = transpose(all, movingAxis(all.rank(), 0, axis));
  if (isNew) return moved;
  Shape shape = all.sizes(1, all.rank());
  shape[axis] *= all.shape()[0];
  return reshape(moved, shape);
}

Value concatFromSequence(const Node& n) {
  if (holderOf(n.input(), "Stack") != nullptr) return joinStack(n, stacked(n.input()));
  const Values entries = entriesOf(n.input());
  require(!entries.empty(), "the sequence is empty");
  const std::int64_t axis = n.integer("axis");
  return n.flag("new_axis") ? stack(entries, axis) : concat(entries, axis);
}

/// An input that is a tensor goes whole to each run of the body.
Values sequenceMap(const Node& n) {
  const OnnxGraph& body = subgraphOf(n, "body");
  std::vector<Values> runs(entriesOf(n.input()).size());
  for (const Value input : n.inputs()) {
    const Values entries = isSequence(input) ? entriesOf(input) : Values(runs.size(), input);
    require(entries.size() == runs.size(), "its sequences must have one length");
    for (std::size_t i = 0; i < runs.size(); ++i) runs[i].push_back(entries[i]);
  }
  std::vector<Values> results(body.outputs.size());
  const Repetition repetition(std::ssize(runs));
  for (const Values& inputs : runs) {
    const Values outputs = inlineSubgraph(n, body, inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) results[i].push_back(outputs[i]);
  }
  Values sequences;
  for (const Values& entries : results) sequences.push_back(sequenceOf(n, entries));
  return sequences;
}

/// An optional that has an element is that element.
bool hasElement(const Node& n) { return n.input() && holderOf(n.input(), "Nothing") == nullptr; }

Value elementOf(const Node& n) {
  require(hasElement(n), "the optional is empty");
  return n.input();
}

}  // namespace

bool isSequence(Value value) {
  return std::ranges::any_of(std::array{"Sequence", "Stack", "Tail"},
                             [&](const char* kind) { return holderOf(value, kind) != nullptr; });
}

bool isContainer(Value value) { return isSequence(value) || holderOf(value, "Nothing") != nullptr; }

Value unknownSequence(Graph& graph) { return emit(graph, tailHolder, {})[0]; }

Values appendedTo(Value unknown, Value sequence) {
  Values entries;
  for (const Op* op = holderOf(sequence, "Tail"); op != unknown->getProducer();
       op = holderOf(op->inTensor(0), "Tail")) {
    require(op != nullptr && op->hasInput(0), "a turn does more to a sequence than append to it");
    entries.insert(entries.begin(), op->inTensor(1));
  }
  return entries;
}

Value extended(Value sequence, Value more) {
  Graph& graph = more.graph();
  if (holderOf(sequence, "Stack") == nullptr) {
    Values entries = entriesOf(sequence);
    if (entries.empty()) return stackOf(more);
    const TensorInfo each(more.type(), more.sizes(1, more.rank()));
    if (std::ranges::count(entries, each, &Value::info) < std::ssize(entries) && !extentOf(more)) {
      std::ranges::copy(unstack(more, 0), std::back_inserter(entries));
      return emit(graph, sequenceHolder, entries)[0];
    }
  }
  return stackOf(concat({stacked(sequence), more}, 0));
}

Operators containers() {
  constexpr Operator::Count several{1, Operator::any};
  const auto construct = [](const Node& n) { return sequenceOf(n, n.inputs()); };
  return {
      sequenceHolder,
      nothing,
      formula("SequenceEmpty", {0}, construct),
      formula("SequenceConstruct", several, construct).with(&Operator::takesLiveRows),
      formula("SequenceAt", {2}, entryAt).withStatic({{1}}),
      formula("SequenceInsert", {2, 3}, insert)
          .withStatic({{2, "position"}})
          .with(&Operator::takesLiveRows),
      formula("SequenceErase", {1, 2}, erase).withStatic({{1, "position"}}),
      formula("SequenceLength", {}, lengthOf).with(&Operator::ignoresLastValues),
      formula("SplitToSequence", {1, 2}, splitToSequence)
          .withStatic({{1, "split"}})
          .with(&Operator::takesLiveRows),
      formula("ConcatFromSequence", {}, concatFromSequence),
      formula("SequenceMap", several, sequenceMap),
      formula(
          "Optional", {0, 1},
          [](const Node& n) { return n.input() ? n.input() : emit(n.graph(), nothing, {})[0]; }),
      formula(
          "OptionalHasElement", {0, 1},
          [](const Node& n) { return scalar(n.graph(), DataType::BOOL, hasElement(n) ? 1 : 0); }),
      formula("OptionalGetElement", {}, elementOf),
  };
}

}  // namespace abele::ops
