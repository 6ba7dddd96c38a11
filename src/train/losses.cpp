#include "train/losses.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/error.hpp"
#include "train/conversion.hpp"
#include "train/model_edits.hpp"

namespace abele::train {
namespace {

constexpr std::string_view crossEntropy = "cross-entropy";
constexpr std::string_view meanSquaredError = "mse";
constexpr auto labelsName = "labels";

/// A network's model with nodes appended, under names that cannot clash.
class Extension {
 public:
  explicit Extension(const Network& network)
      : model_(network.model()), prefix_(network.freePrefix()) {
    model_.opsets[domain] = 1;
  }

  std::string input(const std::string& name, DataType type) {
    model_.graph.inputs.push_back({.name = name, .type = type});
    return name;
  }

  std::string node(const std::string& type, std::vector<std::string> inputs,
                   Attributes attributes = {}) {
    std::string name = freshName(type);
    model_.graph.nodes.push_back(
        {type, std::move(inputs), {name}, std::move(attributes), name, domain});
    return name;
  }

  std::string reshape(const std::string& tensor, const Shape& shape) {
    const std::string name = freshName("shape");
    model_.graph.initializers.push_back({name, Array::of({std::ssize(shape)}, shape)});
    return node("Reshape", {tensor, name});
  }

  std::string cast(const std::string& tensor, DataType from, DataType to) {
    return from == to ? tensor : node("Cast", {tensor}, {{"to", static_cast<std::int64_t>(to)}});
  }

  OnnxModel withOutputs(const std::vector<std::string>& outputs) && {
    model_.graph.outputs.clear();
    for (const std::string& output : outputs) model_.graph.outputs.push_back({.name = output});
    return std::move(model_);
  }

 private:
  /// Here an operator has its newest definition, whatever the model's opset.
  static constexpr auto domain = "ai.abele";

  std::string freshName(std::string_view stem) const {
    return fmt::format("{}{}:{}", prefix_, stem, model_.graph.nodes.size());
  }

  OnnxModel model_;
  std::string prefix_;
};

/// A sum over a batch would overflow in half precision.
DataType lossType(DataType output) { return output == DataType::DOUBLE ? output : DataType::FLOAT; }

/// What each term of a sample's loss counts for in its micro-batch, however that is padded.
double shareOf(const Batch& batch, std::int64_t termsPerSample) {
  return static_cast<double>(batch.microBatches) /
         static_cast<double>(std::ssize(batch.samples) * termsPerSample);
}

/// Whether the shapes differ only in axes of size 1, and in leading axes being merged.
bool sameLayout(Shape a, Shape b) {
  if (elementCount(a) != elementCount(b)) return false;
  std::erase(a, 1);
  std::erase(b, 1);
  const std::int64_t shared = std::min(std::ssize(a), std::ssize(b)) - 1;
  return shared <= 0 || std::equal(a.end() - shared, a.end(), b.end() - shared);
}

Shape withoutAxis(Shape shape, std::int64_t axis) {
  shape.erase(shape.begin() + axis);
  return shape;
}

/// The labels of a data set, and the output that they are compared with.
struct Comparison {
  const Network& network;
  TensorType output;
  std::int64_t samples;
  Array labels;
  std::string place;

  const std::string& outputName() const { return network.outputs().front(); }
  std::string sharesName() const { return network.freePrefix() + "shares"; }
  Shape wholeOutput() const { return batchShape(output.shape, samples); }

  [[noreturn]] void refuseShape(const Shape& expected) const {
    fail("{} has the shape {}, but for these {} samples the output '{}' is {}, which needs {}",
         place, labels.shape(), samples, outputName(), wholeOutput(), expected);
  }
};

/// Classes are on axis 1, as in ONNX and PyTorch, or last, as in language models.
std::int64_t findClassAxis(const Comparison& comparison, std::optional<int> chosen) {
  const Shape output = comparison.wholeOutput();
  const std::int64_t rank = std::ssize(output);
  require(rank >= 2, "cross-entropy needs a score for each class, but the output '{}' is {}",
          comparison.outputName(), output);
  const auto fits = [&](std::int64_t axis) {
    return sameLayout(comparison.labels.shape(), withoutAxis(output, axis));
  };
  std::int64_t axis = fits(rank - 1) ? rank - 1 : 1;
  if (chosen) {
    axis = *chosen < 0 ? *chosen + rank : *chosen;
    require(1 <= axis && axis < rank, "the output '{}' is {}, so the class axis cannot be {}",
            comparison.outputName(), output, *chosen);
  } else {
    require(axis == 1 || !fits(1),
            "the output '{}' is {}, and its classes could be on axis 1 or {}; set the class axis",
            comparison.outputName(), output, axis);
  }
  if (!fits(axis)) comparison.refuseShape(withoutAxis(output, axis));
  require(output[axis] > 1, "cross-entropy needs at least two classes, but the output '{}' is {}",
          comparison.outputName(), output);
  return axis;
}

class CrossEntropy : public Loss {
 public:
  CrossEntropy(Comparison given, std::optional<int> classAxis) : comparison_(std::move(given)) {
    const Shape& output = comparison_.output.shape;
    const auto axis = output.begin() + findClassAxis(comparison_, classAxis);
    const std::int64_t classes = *axis;
    scoreShape_ = {elementCount({output.begin(), axis}), classes};
    if (const auto after = elementCount({axis + 1, output.end()}); after != 1) {
      scoreShape_.push_back(after);
    }

    requireConvertible(comparison_.labels, DataType::INT64, comparison_.place);
    labels_ = {.name = comparison_.network.freePrefix() + labelsName,
               .type = DataType::INT64,
               .sampleShape = withoutAxis(scoreShape_, 1),
               .values = comparison_.labels.as(DataType::INT64)};
    const std::int64_t* labels = labels_.values.data<std::int64_t>();
    for (std::int64_t i = 0; i < labels_.values.size(); ++i) {
      require(0 <= labels[i] && labels[i] < classes,
              "{} has the label {} for sample {}, but the model has {} classes, from 0 to {}",
              comparison_.place, labels[i], i / labelsPerSample(), classes, classes - 1);
    }
  }

  OnnxModel model(std::int64_t size) const override {
    Extension graph(comparison_.network);
    const DataType type = comparison_.output.type;
    std::string scores = graph.cast(comparison_.outputName(), type, lossType(type));
    if (scoreShape_ != comparison_.output.shape) {
      scores = graph.reshape(scores, batchShape(scoreShape_, size));
    }
    const std::string sum =
        graph.node("SoftmaxCrossEntropyLoss", {scores, graph.input(labels_.name, labels_.type)},
                   {{"ignore_index", ignored}, {"reduction", "sum"}});
    const std::string loss =
        graph.node("Mul", {sum, graph.input(comparison_.sharesName(), lossType(type))});
    const std::string guesses =
        graph.node("ArgMax", {scores}, {{"axis", std::int64_t{1}}, {"keepdims", std::int64_t{0}}});
    return std::move(graph).withOutputs({loss, guesses});
  }

  Arrays gather(const Batch& batch) const override {
    const Array labels = labels_.gather(batch);
    auto* first = labels.data<std::int64_t>();
    std::fill(first + std::ssize(batch.samples) * labelsPerSample(), first + labels.size(),
              ignored);
    const Array shares = Array::of(
        {batch.microBatches}, std::vector(batch.microBatches, shareOf(batch, labelsPerSample())));
    return {{labels_.name, labels},
            {comparison_.sharesName(), shares.as(lossType(comparison_.output.type))}};
  }

  std::optional<double> accuracy(const Batch& batch,
                                 const std::vector<Array>& outputs) const override {
    const Array labels = labels_.gather({batch.samples, std::ssize(batch.samples)});
    const std::int64_t* first = labels.data<std::int64_t>();
    return std::inner_product(first, first + labels.size(), outputs[1].data<std::int64_t>(), 0.0,
                              std::plus(), std::equal_to()) /
           static_cast<double>(labels.size());
  }

 private:
  /// The label of padding.
  static constexpr std::int64_t ignored = -100;

  std::int64_t labelsPerSample() const { return labels_.values.size() / comparison_.samples; }

  Comparison comparison_;
  /// Of one sample, with classes on axis 1.
  Shape scoreShape_;
  Feed labels_;
};

class MeanSquaredError : public Loss {
 public:
  explicit MeanSquaredError(Comparison given)
      : comparison_(std::move(given)),
        width_(elementCount(comparison_.output.shape)),
        labels_{.name = comparison_.network.freePrefix() + labelsName,
                .type = lossType(comparison_.output.type),
                .sampleShape = {1, width_},
                .values = comparison_.labels} {
    if (!sameLayout(labels_.values.shape(), comparison_.wholeOutput())) {
      comparison_.refuseShape(comparison_.wholeOutput());
    }
    requireConvertible(labels_.values, labels_.type, comparison_.place);
  }

  OnnxModel model(std::int64_t size) const override {
    Extension graph(comparison_.network);
    const DataType type = labels_.type;
    const std::string output = graph.reshape(
        graph.cast(comparison_.outputName(), comparison_.output.type, type), {size, width_});
    const std::string error = graph.node("Sub", {output, graph.input(labels_.name, type)});
    const std::string square = graph.node("Mul", {error, error});
    const std::string share =
        graph.node("Mul", {square, graph.input(comparison_.sharesName(), type)});
    const std::string loss =
        graph.node("ReduceSum", {share}, {{"axes", Shape{0, 1}}, {"keepdims", std::int64_t{0}}});
    return std::move(graph).withOutputs({loss});
  }

  /// Each sample's share of the mean is fed too, and padding has none.
  Arrays gather(const Batch& batch) const override {
    const Array shares(DataType::DOUBLE, {batch.size, 1});
    std::fill_n(shares.data<double>(), batch.samples.size(), shareOf(batch, width_));
    return {{labels_.name, labels_.gather(batch)},
            {comparison_.sharesName(), shares.as(labels_.type)}};
  }

 private:
  Comparison comparison_;
  std::int64_t width_;
  Feed labels_;
};

class ModelsOwnLoss : public Loss {
 public:
  ModelsOwnLoss(const Network& network, const TensorType& output) : network_(network) {
    require(elementCount(output.shape) == 1, "a loss must be one number, but '{}' is {}",
            network.outputs().front(), output.shape);
  }

  OnnxModel model(std::int64_t /*size*/) const override { return network_.model(); }

 private:
  const Network& network_;
};

}  // namespace

bool isBuiltInLoss(const std::string& name) {
  return name == crossEntropy || name == meanSquaredError;
}

Network networkForLoss(const OnnxModel& model, const TrainerOptions& options, Mode mode) {
  require(!options.classAxis || options.loss == crossEntropy,
          "a class axis applies only to {}, and the loss is '{}'", crossEntropy, options.loss);
  if (!isBuiltInLoss(options.loss)) {
    require(computes(model, options.loss),
            "the loss '{}' is not {}, {} or a tensor that the model computes; its outputs are '{}'",
            options.loss, crossEntropy, meanSquaredError, fmt::join(outputNames(model), "', '"));
    require(options.output.empty(),
            "selecting an output applies only to a built-in loss, and the loss is '{}'",
            options.loss);
    return {model, {options.loss}, mode};
  }
  const std::vector<std::string> outputs =
      options.output.empty() ? outputNames(model) : std::vector{options.output};
  require(outputs.size() == 1, "{} needs one output, and the model has {}: {}; select one",
          options.loss, outputs.size(), outputs);
  return {options.loss == crossEntropy ? withoutFinalSoftmax(model, outputs.front()) : model,
          outputs, mode};
}

std::unique_ptr<Loss> makeLoss(const Network& network, const TensorType& output,
                               const Dataset& data, std::int64_t samples,
                               const TrainerOptions& options) {
  require(isFloat(output.type), "a loss needs floating-point values, but '{}' is {}",
          network.outputs().front(), output.type);
  if (!isBuiltInLoss(options.loss)) return std::make_unique<ModelsOwnLoss>(network, output);
  Comparison comparison{
      .network = network,
      .output = output,
      .samples = samples,
      .labels = findArray(data, labelsName, fmt::format("which {} needs", options.loss)),
      .place = placeOf(data, labelsName)};
  if (options.loss == meanSquaredError) {
    return std::make_unique<MeanSquaredError>(std::move(comparison));
  }
  return std::make_unique<CrossEntropy>(std::move(comparison), options.classAxis);
}

}  // namespace abele::train
