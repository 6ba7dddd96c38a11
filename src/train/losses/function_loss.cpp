#include "train/losses/function_loss.hpp"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/contents.hpp"
#include "train/losses/trace.hpp"

namespace abele::train {
namespace {

/// Padding never counts. In a mean over the samples it gets the weight 0. Any other loss takes its
/// batch whole, and there the padding is cut off before the function sees it.
class FunctionLoss final : public Loss {
 public:
  FunctionLoss(LossFunction function, const Network& network, const Batching& batching,
               const Dataset& data, const Samples& samples, InputNames names)
      : function_(std::move(function)),
        names_(names),
        batchSize_(batching.batchSize()),
        isOneSample_(samples.isOneSample()) {
    for (const std::string& name : network.outputs()) {
      outputs_[name] = batching.layoutOf(name).sampleType();
      if (outputs_[name].type == DataType::DOUBLE) real_ = DataType::DOUBLE;
    }
    const OutputLayout& layout = batching.layoutOf(network.outputs().front());
    traceFor(batchSize_, [&](const std::string& name) {
      addLabels(name, {data, samples, layout, name, "which the loss function reads"});
    });
  }

  Values of(const OutputValues& outputs, const Batch& batch) const override {
    Graph& graph = outputs.begin()->second.graph();
    const std::int64_t samples = samplesSeenOf(batch);
    const auto valueOf = [&](const Trace::Input& input) -> Value {
      const auto& [argument, name] = input;
      if (argument == Trace::Argument::Labels) return graph.getTensor(labels_.at(name).feed.name);
      return slice(outputs.at(name), 0, 0, samples * outputs_.at(name).shape.front());
    };
    const Value weights = isWeighed(batch) ? graph.getTensor(names_("weights")) : nullptr;
    return traceFor(samples).replay(graph, valueOf, weights);
  }

  std::string key(const Batch& batch) const override {
    return fmt::format("{}\n{}", samplesSeenOf(batch), traceFor(samplesSeenOf(batch)).text());
  }

  std::string definition() const override { return traceFor(batchSize_).text(); }

  bool isDivisible() const override {
    const std::int64_t samples = std::max<std::int64_t>(batchSize_, 2);
    if (!isMean_) isMean_ = isOneSample_ || traceFor(samples).isMean(traceFor(2 * samples));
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
  struct FedLabels {
    data::Feed feed;
    bool isInput;
  };

  static bool isPadded(const Batch& batch) { return batch.size > std::ssize(batch.samples); }
  /// No batch is padded before isDivisible has been asked.
  bool isWeighed(const Batch& batch) const { return isPadded(batch) && isMean_.value(); }

  std::int64_t samplesSeenOf(const Batch& batch) const {
    return isPadded(batch) && !isWeighed(batch) ? std::ssize(batch.samples) : batch.microSize();
  }

  DataType seenType(DataType type) const {
    if (isFloat(type)) return real_;
    return type == DataType::BOOL ? type : DataType::INT64;
  }

  void addLabels(const std::string& name, const Labels& labels) {
    Shape shape = labels.shape();
    require(!shape.empty() && shape.front() > 0 && shape.front() % labels.samples() == 0,
            "{} has the shape {}, but there are {} samples, which belong on the first axis",
            labels.place(), shape, labels.samples());
    shape.front() /= labels.samples();
    labels_[name] = {labels.feed(names_("labels/" + name), seenType(labels.type()), shape),
                     labels.isInput()};
  }

  TensorType outputNamed(std::string& name) const {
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
    return {seenType(outputs_.at(name).type), outputs_.at(name).shape};
  }

  /// Only the first call can `find` arrays.
  const Trace& traceFor(std::int64_t samples,
                        const std::function<void(const std::string&)>& find = nullptr) const {
    const auto lookUp = [&](Trace::Input& input) -> TensorType {
      auto& [argument, name] = input;
      if (argument == Trace::Argument::Output) return outputNamed(name);
      if (name.empty()) name = data::labelsArray;
      if (find && !labels_.contains(name)) find(name);
      require(labels_.contains(name),
              "the loss function reads the array {} for {} samples, but not for {}", cited(name),
              samples, batchSize_);
      return {labels_.at(name).feed.type, labels_.at(name).feed.sampleShape};
    };
    return traces_.try_emplace(samples, function_, lookUp, real_, samples).first->second;
  }

  LossFunction function_;
  InputNames names_;
  std::int64_t batchSize_;
  bool isOneSample_;
  DataType real_ = DataType::FLOAT;
  /// For one sample.
  TensorTypes outputs_;
  std::map<std::string, FedLabels> labels_;
  /// By the number of samples.
  mutable std::map<std::int64_t, Trace> traces_;
  mutable std::optional<bool> isMean_;
};

}  // namespace

std::unique_ptr<Loss> functionLoss(LossFunction function, const Network& network,
                                   const Batching& batching, const Dataset& data,
                                   const Samples& samples, InputNames names) {
  return std::make_unique<FunctionLoss>(std::move(function), network, batching, data, samples,
                                        names);
}

}  // namespace abele::train
