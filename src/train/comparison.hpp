// The built-in losses, which compare an output with labels, and what they share.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "train/losses.hpp"

namespace abele::train {

/// The labels of a data set, and the output that they are compared with.
struct Comparison {
  const Network& network;
  /// For one sample.
  TensorType output;
  std::int64_t samples;
  Array labels;
  /// What errors call the labels, and a sample.
  std::string place;
  std::function<std::int64_t(std::int64_t)> numberOf;

  const std::string& outputName() const { return network.outputs().front(); }
  Shape wholeOutput() const { return batchShape(output.shape, samples); }
  /// A sum over a batch would overflow in half precision.
  DataType lossType() const {
    return output.type == DataType::DOUBLE ? DataType::DOUBLE : DataType::FLOAT;
  }

  /// The inputs that a loss adds to the model. A share is what a term counts for in the loss of its
  /// micro-batch, so that the mean of those is exact however they are padded.
  std::string labelsName() const { return network.freePrefix() + "labels"; }
  std::string sharesName() const { return network.freePrefix() + "shares"; }

  /// Whether the labels have this shape, but for axes of size 1 and for leading axes being merged.
  bool labelsFit(Shape shape) const;
  [[noreturn]] void refuseShape(const Shape& expected) const;
  /// Labels that fit, as the input that a loss adds.
  Feed labelsAs(DataType type, Shape sampleShape) const;
};

/// What each term counts for in its micro-batch. 0 if there are none.
double shareOf(const Batch& batch, std::int64_t terms);

/// A network's model with nodes appended, under names that cannot clash. Its tensors are names.
class LossGraph {
 public:
  explicit LossGraph(const Comparison& comparison);

  /// The network's output in the loss's type, with this shape for each of `size` samples.
  std::string output(const Shape& sampleShape, std::int64_t size);
  std::string labels(DataType type) { return input(comparison_.labelsName(), type); }
  std::string shares() { return input(comparison_.sharesName(), comparison_.lossType()); }

  /// Applies the newest definition of an operator, whatever the model's opset.
  std::string node(const std::string& type, std::vector<std::string> inputs,
                   Attributes attributes = {});
  /// Gives the last node one more output.
  std::string nextOutput();
  std::string constant(const Array& value);
  /// In the loss's type.
  std::string scalar(double value);
  std::string sum(const std::string& tensor);

  OnnxModel withOutputs(const std::vector<std::string>& outputs) &&;

 private:
  std::string input(const std::string& name, DataType type);
  std::string freshName(std::string_view stem);

  const Comparison& comparison_;
  OnnxModel model_;
  int names_ = 0;
};

// Each throws if the labels do not suit it.
std::unique_ptr<Loss> crossEntropy(Comparison comparison, const TrainerOptions& options);
std::unique_ptr<Loss> binaryCrossEntropy(Comparison comparison, const TrainerOptions& options);
std::unique_ptr<Loss> meanSquaredError(Comparison comparison, const TrainerOptions& options);
std::unique_ptr<Loss> meanAbsoluteError(Comparison comparison, const TrainerOptions& options);

}  // namespace abele::train
