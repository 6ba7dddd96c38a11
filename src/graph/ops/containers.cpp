// Sequences and optionals exist only on import. Their lengths are static like all shapes, so each
// is a list of tensors, and the operators that read one pick from the list.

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
  };
}

const Operator sequenceHolder = holder("Sequence");
const Operator nothing = holder("Nothing");

const Op* holderOf(Value value, std::string_view kind) {
  while (const Op* identity = value.producer("Identity")) value = Node(*identity).input();
  return value.producer(kind);
}

Value sequenceOf(const Node& n, const Values& entries) {
  return emit(n.graph(), sequenceHolder, entries)[0];
}

Values entriesOf(Value sequence) {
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

Value entryAt(const Node& n) {
  Values entries = entriesOf(n.input());
  return *positionIn(n, entries);
}

Value insert(const Node& n) {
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
  if (!n.has("split") && !n.flag("keepdims", true)) return sequenceOf(n, unstack(x, axis));
  Shape sizes = n.ints("split", Shape{1});
  if (!n.has("split") || n.array("split").shape().empty()) {
    const std::int64_t chunk = sizes[0];
    require(chunk > 0, "'split' must be positive, but is {}", chunk);
    requireRoomForNodes(static_cast<double>(x.shape()[axis]) / static_cast<double>(chunk));
    sizes.assign(x.shape()[axis] / chunk, chunk);
    if (x.shape()[axis] % chunk != 0) sizes.push_back(x.shape()[axis] % chunk);
  }
  if (sizes.empty()) return sequenceOf(n, {});
  return sequenceOf(n, split(x, axis, sizes));
}

Value concatFromSequence(const Node& n) {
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
    const Values entries =
        holderOf(input, "Sequence") ? entriesOf(input) : Values(runs.size(), input);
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

Operators containers() {
  constexpr Operator::Count several{1, Operator::any};
  const auto construct = [](const Node& n) { return sequenceOf(n, n.inputs()); };
  return {
      sequenceHolder,
      nothing,
      formula("SequenceEmpty", {0}, construct),
      formula("SequenceConstruct", several, construct),
      formula("SequenceAt", {2}, entryAt).withStatic({{1, "position"}}),
      formula("SequenceInsert", {2, 3}, insert).withStatic({{2, "position"}}),
      formula("SequenceErase", {1, 2}, erase).withStatic({{1, "position"}}),
      formula("SequenceLength", {},
              [](const Node& n) {
                return scalar(n.graph(), DataType::INT64, entriesOf(n.input()).size());
              })
          .with(&Operator::ignoresLastValues),
      formula("SplitToSequence", {1, 2}, splitToSequence).withStatic({{1, "split"}}),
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
