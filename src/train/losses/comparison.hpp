// The built-in losses, which compare an output with labels, and what they share.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "train/losses/label_scope.hpp"
#include "train/losses/labels.hpp"
#include "train/losses/loss.hpp"

namespace abele::train {

/// The labels of a data set, and the output that they are compared with.
struct Comparison {
  std::string outputName;
  /// For one sample.
  TensorType output;
  Labels labels;
  InputNames names;
  /// Only for making the loss.
  LabelScope scope;
  /// The output is probabilities, and there are no scores to take in their place.
  bool isProbabilities = false;
  bool trains = false;

  Shape wholeOutput() const { return data::batchShape(output.shape, labels.samples()); }
  /// A sum over a batch would overflow in half precision.
  DataType lossType() const {
    return output.type == DataType::DOUBLE ? DataType::DOUBLE : DataType::FLOAT;
  }

  std::string labelsName() const { return names("labels"); }
  /// A share is what a term counts for in the loss of its micro-batch, so that the mean of those is
  /// exact however they are padded.
  std::string sharesName() const { return names("shares"); }
  Value labelsFor(Value scores) const { return scores.graph().getTensor(labelsName()); }
  Value sharesFor(Value scores) const { return scores.graph().getTensor(sharesName()); }

  /// Whether the labels have this shape, but for axes of size 1 and for leading axes being merged.
  bool labelsFit(Shape shape) const;
  [[noreturn]] void refuseShape(const Shape& expected) const;
  /// All the samples in order, in batches whose labels take little memory.
  void forEachBlock(const std::function<void(const Batch&)>& visit) const;
};

/// What a term of weight 1 counts for in its micro-batch. 0 if none counts.
double shareOf(const Batch& batch, double divisor);
/// Finite, with its gradient, for a probability that has rounded to 0.
Value logOfProbability(Value probability);

// Each throws if the labels do not suit it.
std::unique_ptr<Loss> crossEntropy(Comparison comparison, const TrainerOptions& options);
std::unique_ptr<Loss> binaryCrossEntropy(Comparison comparison, const TrainerOptions& options);
std::unique_ptr<Loss> meanSquaredError(Comparison comparison, const TrainerOptions& options);
std::unique_ptr<Loss> meanAbsoluteError(Comparison comparison, const TrainerOptions& options);
std::unique_ptr<Loss> huber(Comparison comparison, const TrainerOptions& options);

}  // namespace abele::train
