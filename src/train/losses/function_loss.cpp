#include "train/losses/function_loss.hpp"

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "core/wording.hpp"
#include "data/contents.hpp"
#include "data/ragged_feeds.hpp"
#include "train/losses/position_loss.hpp"
#include "train/losses/trace.hpp"

namespace abele::train {
namespace {

/// What a function reads to learn of padding, unless the data has an array of that name.
const std::string ownMask = "mask";

/// An array of the data, for a function.
struct FedLabels {
  data::Feed feed;
  bool isInput;
};

/// All that a function can read.
struct Operands {
  struct Output {
    /// For one sample.
    TensorType type;
    std::vector<Lengths::OutputAxis> axes = {};
  };

  std::map<std::string, Output> outputs;
  /// Is given the names of the array and of its input, and the type that its floats are to have.
  std::function<FedLabels(const std::string& array, std::string input, DataType real)> find;
  std::int64_t batchSize;
  bool isOneSample = false;
  Shape longest = {};
};

DataType seenType(DataType type, DataType real) {
  if (isFloat(type)) return real;
  return type == DataType::BOOL ? type : DataType::INT64;
}

FedLabels fedAsGiven(const Labels& labels, std::string input, DataType real) {
  Shape shape = labels.shape();
  require(!shape.empty() && shape.front() > 0 && shape.front() % labels.samples() == 0,
          "{} has the shape {}, but there are {} samples, which belong on the first axis",
          labels.place(), shape, labels.samples());
  shape.front() /= labels.samples();
  return {labels.feed(std::move(input), seenType(labels.type(), real), shape), labels.isInput()};
}

/// Padding never counts. In a mean over the samples it gets the weight 0. Any other loss takes its
/// batch whole, and there the padding is cut off before the function sees it.
class FunctionLoss final : public Loss {
 public:
  FunctionLoss(LossFunction function, const Operands& operands, InputNames names)
      : function_(std::move(function)),
        names_(names),
        batchSize_(operands.batchSize),
        isOneSample_(operands.isOneSample),
        longest_(operands.longest),
        outputs_(operands.outputs) {
    for (const auto& [name, output] : outputs_) {
      if (output.type.type == DataType::DOUBLE) real_ = DataType::DOUBLE;
    }
    traceFor(batchSize_, longest_, [&](const Trace::Input& input) {
      const auto& [argument, name] = input;
      if (argument == Trace::Argument::Output) {
        outputsRead_.insert(name);
      } else if (!labels_.contains(name)) {
        labels_[name] = operands.find(name, names_("labels/" + name), real_);
      }
    });
  }

  const std::set<std::string>& outputsRead() const { return outputsRead_; }
  const std::map<std::string, FedLabels>& labelsRead() const { return labels_; }
  void setPaddingFault(std::string fault) { paddingFault_ = std::move(fault); }
  std::string paddingFault() const override { return paddingFault_; }

  /// Each of its inputs must have one axis of positions.
  bool isMeanAlongPositions() const {
    const auto lookUp = [&](Trace::Input& input) {
      Trace::Form form = formOf(input, Shape(longest_.size(), 1));
      form.shape.front() *= 2;
      form.axis = input.first == Trace::Argument::Output
                      ? outputs_.at(input.second).axes.at(0).sampleAxis
                      : labels_.at(input.second).feed.padding.value().axis;
      return form;
    };
    return Trace(function_, lookUp, real_, 5).isMean(Trace(function_, lookUp, real_, 10));
  }

  Values of(const OutputValues& outputs, const Batch& batch) const override {
    Graph& graph = outputs.begin()->second.graph();
    const std::int64_t samples = samplesSeenOf(batch);
    const auto valueOf = [&](const Trace::Input& input) -> Value {
      const auto& [argument, name] = input;
      if (argument == Trace::Argument::Labels) return graph.getTensor(labels_.at(name).feed.name);
      return slice(outputs.at(name), 0, 0, samples * typeOf(name, batch.lengths).shape.front());
    };
    const Value weights = isWeighed(batch) ? graph.getTensor(names_("weights")) : nullptr;
    return traceFor(samples, batch.lengths).replay(graph, valueOf, weights);
  }

  std::string key(const Batch& batch) const override {
    return fmt::format("{}\n{}", samplesSeenOf(batch),
                       traceFor(samplesSeenOf(batch), batch.lengths).text());
  }

  std::string definition() const override { return traceFor(batchSize_, longest_).text(); }

  bool isDivisible() const override {
    const std::int64_t samples = std::max<std::int64_t>(batchSize_, 2);
    if (!isMean_)
      isMean_ = isOneSample_ || traceFor(samples, longest_).isMean(traceFor(2 * samples, longest_));
    return *isMean_;
  }

  Arrays gather(const Batch& batch) const override {
    Arrays inputs;
    for (const auto& [name, each] : labels_)
      inputs[each.feed.name] = each.feed.gather(isWeighed(batch) ? batch : unpadded(batch));
    if (!isWeighed(batch)) return inputs;
    std::vector<double> weights(batch.samples.size(),
                                static_cast<double>(batch.size) / divisor(batch));
    weights.resize(batch.size);
    inputs[names_("weights")] = Array::of({batch.size}, weights).as(real_);
    return inputs;
  }

  Array labels(const Batch& batch) const override {
    std::vector<Array> all;
    for (const auto& [name, each] : labels_) {
      if (!each.isInput) all.push_back(each.feed.gather(batch));
    }
    return joinedBytes(all);
  }

 private:
  using Finder = std::function<void(const Trace::Input&)>;

  static bool isPadded(const Batch& batch) { return batch.size > std::ssize(batch.samples); }
  /// No batch is padded before isDivisible has been asked.
  bool isWeighed(const Batch& batch) const { return isPadded(batch) && isMean_.value(); }

  std::int64_t samplesSeenOf(const Batch& batch) const {
    return isPadded(batch) && !isWeighed(batch) ? std::ssize(batch.samples) : batch.microSize();
  }

  TensorType typeOf(const std::string& output, const Shape& lengths) const {
    TensorType type = outputs_.at(output).type;
    for (const Lengths::OutputAxis& each : outputs_.at(output).axes)
      type.shape[each.sampleAxis] = lengths[each.index];
    return {seenType(type.type, real_), type.shape};
  }

  void completeOutputName(std::string& name) const {
    const auto keys = std::views::keys(outputs_);
    const std::vector<std::string> names(keys.begin(), keys.end());
    require(!name.empty() || names.size() == 1,
            "the model has the outputs {}, so the loss function must take each by its name, as in "
            "output[\"{}\"]",
            cited(names), printable(names.front()));
    if (name.empty()) name = names.front();
    require(outputs_.contains(name),
            "the loss function reads the output {}, and there are only {}; select all the tensors "
            "that it needs, with commas between them",
            cited(name), cited(names));
  }

  Trace::Form formOf(Trace::Input& input, const Shape& lengths,
                     const Finder& find = nullptr) const {
    auto& [argument, name] = input;
    if (argument == Trace::Argument::Output) completeOutputName(name);
    if (name.empty()) name = data::labelsArray;
    if (find) find(input);
    if (argument == Trace::Argument::Output) return {typeOf(name, lengths)};
    require(labels_.contains(name),
            "the loss function reads the array {} for another number of samples, but not for {}",
            cited(name), batchSize_);
    const data::Feed& feed = labels_.at(name).feed;
    return {{feed.type, feed.sampleShapeAt(lengths)}};
  }

  /// Only the first call can `find` arrays.
  const Trace& traceFor(std::int64_t samples, const Shape& lengths,
                        const Finder& find = nullptr) const {
    const auto lookUp = [&](Trace::Input& input) { return formOf(input, lengths, find); };
    return traces_.try_emplace({samples, lengths}, function_, lookUp, real_, samples).first->second;
  }

  LossFunction function_;
  InputNames names_;
  std::int64_t batchSize_;
  bool isOneSample_;
  Shape longest_;
  DataType real_ = DataType::FLOAT;
  std::map<std::string, Operands::Output> outputs_;
  std::set<std::string> outputsRead_;
  std::map<std::string, FedLabels> labels_;
  std::string paddingFault_;
  /// By the number of samples, and their lengths.
  mutable std::map<std::pair<std::int64_t, Shape>, Trace> traces_;
  mutable std::optional<bool> isMean_;
};

/// Chooses how a function sees its data.
struct FunctionFitter {
  const LossFunction& function;
  const Network& network;
  const Batching& batching;
  const Lengths& lengths;
  const Dataset& data;
  const Samples& samples;
  InputNames names;

  std::unique_ptr<Loss> fit() const {
    std::unique_ptr<FunctionLoss> loss = onBatches();
    Positions positions;
    std::set<std::size_t> indices;
    bool allFollow = true;
    for (const std::string& name : loss->outputsRead()) {
      allFollow &= lengths.axesOf(name).size() == 1;
      for (const Lengths::OutputAxis& each : lengths.axesOf(name)) {
        positions.axes[name] = each.sampleAxis;
        indices.insert(positions.index = each.index);
      }
    }
    for (const auto& [name, each] : loss->labelsRead()) {
      if (isGuide(name)) return loss;
      allFollow &= each.feed.padding.has_value();
      if (each.feed.padding) indices.insert(each.feed.padding->index);
    }
    if (indices.empty()) return loss;

    positions.spans = lengths.spansOf(*indices.begin());
    const auto agrees = [&](std::size_t index) {
      return lengths.spansOf(index) == positions.spans;
    };
    if (allFollow && std::ranges::all_of(indices, agrees)) {
      if (auto mean = asMeanOver(positions, *loss)) return mean;
    }
    loss->setPaddingFault(fmt::format(
        "the loss function is no plain mean over the positions, and does not read labels[\"{}\"] "
        "to leave padding out",
        ownMask));
    return loss;
  }

  bool isGuide(const std::string& name) const {
    return data::isMask(name) ||
           std::ranges::count(samples.lengths, name, &data::Length::guide) > 0;
  }

  /// The samples of an array that has positions, and the index of their length.
  std::optional<std::pair<data::Ragged, std::size_t>> sequencesNamed(
      const std::string& name) const {
    if (!lengths.isRagged()) return std::nullopt;
    const std::vector<Lengths::OutputAxis>& axes = lengths.axesOf(network.outputs().front());
    const data::Spans usual = lengths.spansOf(axes.empty() ? 0 : axes.front().index);
    const Dataset::Contents& contents = data.contents();
    std::optional<data::Ragged> array;
    if (name == ownMask && !contents.has(name)) {
      array = data::maskOf(usual);
    } else if (contents.ragged.contains(name) ||
               (!axes.empty() && contents.listed.contains(name))) {
      array = findSequences(data, name, usual);
    }
    if (!array) return std::nullopt;
    const std::optional<std::size_t> index = lengths.find(array->spans);
    if (!index) {
      data::requireSameLengths(array->spans, usual, data::placeOf(data, name),
                               axes.empty() ? "the model's input" : "the model's output", data);
    }
    return std::pair(*array, index.value());
  }

  std::unique_ptr<FunctionLoss> onBatches() const {
    Operands operands{.batchSize = batching.batchSize(),
                      .isOneSample = samples.isOneSample(),
                      .longest = lengths.longest()};
    for (const std::string& name : network.outputs())
      operands.outputs[name] = {batching.layoutOf(name).sampleType(), lengths.axesOf(name)};
    operands.find = [&](const std::string& name, std::string input, DataType real) {
      const auto found = sequencesNamed(name);
      if (!found) {
        return fedAsGiven({data, samples, batching.layoutOf(network.outputs().front()), name,
                           "which the loss function reads"},
                          std::move(input), real);
      }
      const auto& [array, index] = *found;
      FedLabels labels = fedAsGiven({data, samples, array, name}, std::move(input), real);
      labels.feed.source = array.positions;
      labels.feed.padding = {array, array.axis + 1, index};
      return labels;
    };
    return std::make_unique<FunctionLoss>(function, operands, names);
  }

  /// Null unless the function is a mean along the positions, and over the samples too.
  std::unique_ptr<Loss> asMeanOver(const Positions& positions,
                                   const FunctionLoss& onBatches) const {
    Operands operands{.batchSize = batching.batchSize()};
    for (const std::string& name : network.outputs()) {
      TensorType& type = operands.outputs[name].type = batching.layoutOf(name).sampleType();
      if (positions.axes.contains(name)) type.shape[positions.axes.at(name)] = 1;
    }
    operands.find = [&](const std::string& name, std::string input, DataType real) {
      return fedAsGiven({data, samples, sequencesNamed(name).value().first, name}, std::move(input),
                        real);
    };
    try {
      if (!onBatches.isMeanAlongPositions()) return nullptr;
      auto loss = std::make_unique<FunctionLoss>(function, operands, names);
      return loss->isDivisible() ? overPositions(std::move(loss), positions) : nullptr;
    } catch (const InternalError&) {
      throw;
    } catch (const Error&) {
      return nullptr;  // It needs more positions than these.
    }
  }
};

}  // namespace

std::unique_ptr<Loss> functionLoss(const LossFunction& function, const Network& network,
                                   const Batching& batching, const Lengths& lengths,
                                   const Dataset& data, const Samples& samples, InputNames names) {
  return FunctionFitter{function, network, batching, lengths, data, samples, names}.fit();
}

}  // namespace abele::train
