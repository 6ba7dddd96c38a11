// The built-in losses, which compare an output with labels, and what they share.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "train/losses/losses.hpp"

namespace abele::train {

/// The labels of a data set, and the output that they are compared with.
struct Comparison {
  std::string outputName;
  /// The inputs that a loss adds to the model. A share is what a term counts for in the loss of its
  /// micro-batch, so that the mean of those is exact however they are padded.
  std::string labelsName;
  std::string sharesName;
  /// For one sample.
  TensorType output;
  std::int64_t samples;
  Array labels;
  /// What errors call the labels, and a sample.
  std::string place;
  std::function<std::int64_t(std::int64_t)> numberOf;
  /// The model ends in probabilities, in a way that has no scores to take in their place.
  bool isProbabilities = false;
  bool trains = false;

  Shape wholeOutput() const { return data::batchShape(output.shape, samples); }
  /// A sum over a batch would overflow in half precision.
  DataType lossType() const {
    return output.type == DataType::DOUBLE ? DataType::DOUBLE : DataType::FLOAT;
  }

  Value labelsFor(Value scores) const { return scores.graph().getTensor(labelsName); }
  Value sharesFor(Value scores) const { return scores.graph().getTensor(sharesName); }

  /// Whether the labels have this shape, but for axes of size 1 and for leading axes being merged.
  bool labelsFit(Shape shape) const;
  [[noreturn]] void refuseShape(const Shape& expected) const;
  /// Labels that fit, as the input that a loss adds.
  data::Feed labelsAs(DataType type, Shape sampleShape) const;
};

/// What each term counts for in its micro-batch. 0 if there are none.
double shareOf(const Batch& batch, std::int64_t terms);

// Each throws if the labels do not suit it.
std::unique_ptr<Loss> crossEntropy(Comparison comparison, const TrainerOptions& options);
std::unique_ptr<Loss> binaryCrossEntropy(Comparison comparison, const TrainerOptions& options);
std::unique_ptr<Loss> meanSquaredError(Comparison comparison, const TrainerOptions& options);
std::unique_ptr<Loss> meanAbsoluteError(Comparison comparison, const TrainerOptions& options);

}  // namespace abele::train
