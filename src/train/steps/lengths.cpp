#include "train/steps/lengths.hpp"

#include <algorithm>
#include <bit>
#include <ranges>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "graph/ir/expansion.hpp"
#include "graph/ir/uses.hpp"
#include "poplar/internals.hpp"

namespace abele::train {
namespace {

/// Two that are far apart, so that a stride shows. Shorter ones fit any table of positions, and
/// round ones will have been tried for other data. At 1 a Squeeze would act.
Shape lengthsToTry(std::int64_t length) {
  if (length <= 8) return {length + 1, 32, 2};
  const auto round = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(length - 1));
  return {round, round / 2};
}

/// The number that a model looks for among its tokens, if there is just one. A model that also has
/// a mask may look for other things than padding, unless it keeps what differs or stops at the
/// first.
std::optional<double> paddingTokenOf(Value tokens, bool hasMask) {
  const auto passes = [](const ModelOp& op) { return keepsElements(op) || op.is({"Cast"}); };
  const auto findsEnd = [](const Use& use) { return use.op->is({"Not", "ArgMax"}); };
  std::set<double> sought;
  for (const auto& [op, place] : usesOf(tokens, passes)) {
    if (!op->is({"Equal"}) || op->operandCount != 2 || !op->operand(1 - place) || !op->result())
      continue;
    const Array& number = sourceOf(op->operand(1 - place), passes)->data;
    if (number && number.size() == 1 &&
        (!hasMask || std::ranges::any_of(usesOf(op->result(), passes), findsEnd)))
      sought.insert(number.toVector<double>().front());
  }
  return sought.size() == 1 ? std::optional(*sought.begin()) : std::nullopt;
}

}  // namespace

data::PaddingHints paddingHintsIn(const ModelGraph& model) {
  data::PaddingHints hints{model.fedInputs()};
  const bool hasMask = std::ranges::any_of(hints.inputs, data::isMask, &OnnxValue::name);
  for (const OnnxValue& input : hints.inputs) {
    if (!isInteger(input.type)) continue;
    if (const auto token = paddingTokenOf(model.find(input.name), hasMask))
      hints.fills[input.name] = *token;
  }
  for (const ModelOp* op : model.ops()) {
    if (op->is({"RNN", "GRU", "LSTM"}) && op->operand(4))
      hints.lengths.insert(sourceOf(op->operand(4), keepsElements)->id);
    if (!op->is({"SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss"}) || !op->operand(1) ||
        !op->operand(0) || !op->attributes.contains("ignore_index"))
      continue;
    const ModelPart scores(model, op->operand(0));
    const ModelPart labels(model, op->operand(1));
    for (const OnnxValue& input : model.fedInputs()) {
      const popart::Tensor* tensor = model.find(input.name).get();
      if (labels.tensors.contains(tensor) && !scores.tensors.contains(tensor))
        hints.fills[input.name] = op->attributeOr<std::int64_t>("ignore_index", 0);
    }
  }
  return hints;
}

Lengths::Lengths(const Network& network, const Samples& samples, const Batching& batching)
    : network_(network),
      samples_(samples),
      size_(batching.microBatchSize()),
      count_(samples.lengths.size()) {
  for (const std::string& output : network.outputs()) {
    layouts_[output] = batching.layoutOf(output);
    axes_[output] = {};
    if (!isRagged() || outputShape(output, samples.longest()) != layouts_[output].single.shape)
      continue;  // It is a loss.
    for (std::size_t length = 0; length < samples.lengths.size(); ++length) follow(output, length);
  }
}

Shape Lengths::outputShape(const std::string& output, const Shape& lengths) const {
  if (std::ranges::count(lengths, 0) > 0) return {};
  const auto trial = network_.trial(samples_.withLengths(lengths), size_);
  const OutputLayout& layout = layouts_.at(output);
  if (trial->refusal) return {};
  Shape shape = trial->outputs.at(output).shape;
  if (shape.empty() || shape.size() != layout.single.shape.size()) return {};
  shape[layout.axis] /= size_;
  return shape;
}

void Lengths::follow(const std::string& output, std::size_t length) {
  const OutputLayout& layout = layouts_.at(output);
  const Shape& usual = layout.single.shape;
  Shape lengths = samples_.longest();
  const std::int64_t longest = lengths[length];
  std::map<std::int64_t, Shape> others;
  for (const std::int64_t other : lengthsToTry(longest)) {
    lengths[length] = other;
    if (const Shape shape = outputShape(output, lengths); !shape.empty() && other != longest)
      others[other] = shape;
  }
  for (std::int64_t axis = 0; axis < std::ssize(usual); ++axis) {
    const std::int64_t excess = usual[axis] - longest;
    const auto stays = [&](const auto& other) { return other.second[axis] == usual[axis]; };
    const auto keepsPace = [&](const auto& other) {
      return other.second[axis] == other.first + excess;
    };
    if (others.empty() && excess == 0 && longest > 1) {
      if (axes_[output].empty())
        add(output, {.axis = axis, .follows = length, .excess = 0, .isGuess = true});
    } else if (!std::ranges::all_of(others, stays)) {
      add(output, {.axis = axis,
                   .follows = length,
                   .excess = std::ranges::all_of(others, keepsPace) ? std::optional(excess)
                                                                    : std::nullopt});
    }
  }
}

void Lengths::add(const std::string& output, OutputAxis axis) {
  std::vector<OutputAxis>& axes = axes_[output];
  const auto known = std::ranges::find(axes, axis.axis, &OutputAxis::axis);
  if (known != axes.end()) {
    known->excess.reset();
    joined_.insert({known->follows, axis.follows});
    return;
  }
  const std::int64_t samples = layouts_.at(output).axis;
  axis.sampleAxis = axis.axis == samples ? 0 : axis.axis + (axis.axis < samples ? 1 : 0);
  axis.index = count_++;
  axes.push_back(axis);
}

Shape Lengths::completed(Shape lengths) const {
  const Shape ofInputs = lengths;
  lengths.resize(count_);
  for (const auto& [output, axes] : axes_) {
    for (const OutputAxis& each : axes) {
      if (each.excess) {
        lengths[each.index] = std::max<std::int64_t>(ofInputs[each.follows] + *each.excess, 0);
      } else if (const Shape shape = outputShape(output, ofInputs); !shape.empty()) {
        lengths[each.index] = shape[each.axis];
      }
    }
  }
  return lengths;
}

Shape Lengths::padded(data::Indices samples) const {
  Shape lengths = samples_.lengthsFor(samples);
  // An output that is shorter than its input must keep a position.
  for (const OutputAxis& each : axes_ | std::views::values | std::views::join)
    lengths[each.follows] = std::max(lengths[each.follows], 1 - each.excess.value_or(0));
  return completed(lengths);
}

Shape Lengths::own(std::int64_t sample) const {
  Shape lengths;
  for (const data::Length& each : samples_.lengths) lengths.push_back(each.spans.lengthOf(sample));
  return completed(lengths);
}

data::Spans Lengths::spansOf(std::size_t index) const {
  if (index < samples_.lengths.size()) return samples_.lengths[index].spans;
  Shape sizes(samples_.count);
  for (std::int64_t sample = 0; sample < samples_.count; ++sample)
    sizes[sample] = own(sample)[index];
  return data::Spans(sizes);
}

std::optional<std::size_t> Lengths::find(const data::Spans& spans) const {
  for (std::size_t index = count_; index-- > 0;) {
    if (spansOf(index) == spans) return index;
  }
  return std::nullopt;
}

OutputLayout Lengths::layoutOf(const std::string& output, const Shape& lengths) const {
  OutputLayout layout = layouts_.at(output);
  Shape& shape = layout.single.shape;
  const auto sizeBefore = [&] { return elementCount(pick(shape, axisRange(0, layout.axis))); };
  // A time-major sequence may have been flattened, with a run for each step.
  const bool isFlattened = layout.runs > sizeBefore();
  for (const OutputAxis& each : axes_.at(output)) {
    if (each.axis < layout.axis || (each.axis == layout.axis && isFlattened))
      layout.runs = std::max<std::int64_t>(layout.runs * lengths[each.index] / shape[each.axis], 1);
    shape[each.axis] = lengths[each.index];
  }
  return layout;
}

bool Lengths::isDoubtful(const std::string& output, const OutputAxis& axis) const {
  return axis.isGuess && elementCount(layouts_.at(output).single.shape) ==
                             layouts_.at(output).single.shape[axis.axis];
}

bool Lengths::cuts(const std::string& output) const {
  return std::ranges::any_of(axes_.at(output),
                             [&](const OutputAxis& axis) { return !isDoubtful(output, axis); });
}

Array Lengths::sampleOf(const std::string& output, const Array& values, const Shape& padded,
                        std::int64_t place, const Shape& own) const {
  const OutputLayout layout = layoutOf(output, padded);
  Array sample = layout.sampleAt(values, place);
  if (!cuts(output)) return sample;
  const std::int64_t rank = std::ssize(sample.shape());
  for (const OutputAxis& each : axes_.at(output)) {
    const Array rows = permuted(sample, movingAxis(rank, each.axis, 0));
    sample = permuted(rows.rows(0, std::min(own[each.index], rows.shape().front())),
                      movingAxis(rank, 0, each.axis));
  }
  Shape shape = sample.shape();
  if (shape[layout.axis] == 1 &&
      std::ranges::count(axes_.at(output), layout.axis, &OutputAxis::axis) == 0)
    shape.erase(shape.begin() + layout.axis);
  return sample.clone().reshaped(shape);
}

}  // namespace abele::train
