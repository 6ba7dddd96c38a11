#include "train/losses/class_labels.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "data/distributions.hpp"

namespace abele::train {
namespace {

Shape withoutAxis(Shape shape, std::int64_t axis) {
  shape.erase(shape.begin() + axis);
  return shape;
}

/// Classes are on axis 1, as in ONNX and PyTorch, or last, as in language models. One of size 1
/// holds none.
Axes possibleClassAxes(const Comparison& comparison, std::optional<int> chosen) {
  const Shape output = comparison.wholeOutput();
  const std::int64_t rank = std::ssize(output);
  require(rank >= 2, "cross-entropy needs a score for each class, but the output '{}' is {}",
          comparison.outputName, output);
  if (!chosen) return rank > 2 && output.back() > 1 ? Axes{1, rank - 1} : Axes{1};
  const std::int64_t axis = *chosen < 0 ? *chosen + rank : *chosen;
  require(1 <= axis && axis < rank, "the output '{}' is {}, so the class axis cannot be {}",
          comparison.outputName, output, *chosen);
  return {axis};
}

void requireOneAxis(const Comparison& comparison, const Axes& axes) {
  require(axes.size() == 1,
          "the output '{}' is {}, and its classes could be on axis {}; set the class axis",
          comparison.outputName, comparison.wholeOutput(), fmt::join(axes, " or "));
}

std::int64_t axisForClasses(const Comparison& comparison, Axes axes) {
  const Shape output = comparison.wholeOutput();
  const Shape expected = withoutAxis(output, axes.front());
  std::erase_if(
      axes, [&](std::int64_t axis) { return !comparison.labelsFit(withoutAxis(output, axis)); });
  if (axes.empty()) comparison.refuseShape(expected);
  requireOneAxis(comparison, axes);
  require(output[axes.front()] > 1,
          "cross-entropy needs at least two classes, but the output '{}' is {}; for one score "
          "that says yes or no, use the loss binary-cross-entropy",
          comparison.outputName, output);
  return axes.front();
}

Shape scoreShapeFor(const Shape& sample, std::int64_t axis) {
  Shape shape{elementCount({sample.begin(), sample.begin() + axis}), sample[axis]};
  const std::int64_t after = elementCount({sample.begin() + axis + 1, sample.end()});
  if (after != 1) shape.push_back(after);
  return shape;
}

}  // namespace

ClassLabels::ClassLabels(const Comparison& comparison, std::optional<int> classAxis,
                         bool keepsRows) {
  const Labels& labels = comparison.labels;
  const Shape& sample = comparison.output.shape;
  const Axes axes = possibleClassAxes(comparison, classAxis);
  const auto hasClasses = [&](std::int64_t axis) { return sample[axis] > 1; };
  if (!comparison.labelsFit(comparison.wholeOutput()) || elementCount(sample) == 0 ||
      std::ranges::none_of(axes, hasClasses)) {
    scoreShape = scoreShapeFor(sample, axisForClasses(comparison, axes));
    classes = labels.feed(comparison.labelsName(), DataType::INT64, withoutAxis(scoreShape, 1));
    return;
  }

  // The classes lie along the axis whose rows are distributions, or that has the most such rows.
  std::optional<data::Distributions> best;
  Axes sound;
  for (const std::int64_t axis : axes) {
    if (!hasClasses(axis)) continue;
    const Shape shape = scoreShapeFor(sample, axis);
    data::Distributions rows(labels.bySample(), labels.samples(), shape[1],
                             shape.size() > 2 ? shape[2] : 1);
    if (rows.flaw.empty()) sound.push_back(axis);
    const auto merit = [](const data::Distributions& each) {
      return std::tuple(each.flaw.empty(), each.flawedSample, each.likeliest.size());
    };
    if (best && merit(*best) > merit(rows)) continue;
    best = std::move(rows);
    scoreShape = shape;
  }
  best->requireSound(labels.place(), labels.numberOf(best->flawedSample));
  requireOneAxis(comparison, sound);
  const Shape rows{labels.samples(), std::ssize(best->likeliest) / labels.samples()};
  classes = {comparison.labelsName(), DataType::INT64, withoutAxis(scoreShape, 1),
             data::Source(Array::of(rows, best->likeliest))};
  if (keepsRows || !best->areOneHot)
    probabilities = labels.feed(comparison.labelsName(), comparison.lossType(), scoreShape);
}

}  // namespace abele::train
