#include "train/losses/class_weights.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "core/error.hpp"

namespace abele::train {
namespace {

/// scikit-learn's formula, under which the mean weight of a label is 1. That is also what a class
/// gets that does not occur, since it may in validation.
void balance(std::span<double> counts) {
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  const auto present = static_cast<double>(std::ssize(counts) - std::ranges::count(counts, 0.0));
  for (double& each : counts) each = each > 0 ? total / (present * each) : 1;
}

std::vector<double> balancedWeights(const Comparison& comparison, std::int64_t classes,
                                    const ClassCounter& count) {
  BalancedWeights& known = comparison.scope.balanced;
  const bool isWhole = comparison.scope.portion == Portion::Whole;
  const std::size_t loss = comparison.names.index;
  if (known.contains(loss) && !(isWhole && comparison.trains)) return known.at(loss);
  require(isWhole,
          "balanced class weights are taken from data that is given whole, and not from batches as "
          "they come; give the weights as a list");
  std::vector<double> weights = count();
  for (std::size_t first = 0; first < weights.size(); first += classes)
    balance(std::span(weights).subspan(first, classes));
  if (comparison.trains) known[loss] = weights;
  return weights;
}

}  // namespace

std::vector<double> classWeightsFor(const Comparison& comparison, const TrainerOptions& options,
                                    std::int64_t columns, std::int64_t classes,
                                    const ClassCounter& count) {
  std::vector<double> weights;
  if (options.balanceClasses) {
    weights = balancedWeights(comparison, classes, count);
    require(std::ssize(weights) == columns * classes,
            "the output '{}' has another number of classes than it had in training",
            comparison.outputName);
  } else if (!options.classWeights.empty()) {
    const std::int64_t listed = std::ssize(options.classWeights);
    require(listed == classes || listed == columns * classes,
            "there are {} class weights, but the output '{}' has {} classes{}", listed,
            comparison.outputName, classes,
            columns > 1 ? fmt::format(", no and yes; give one pair, or {} pairs", columns) : "");
    while (std::ssize(weights) < columns * classes)
      std::ranges::copy(options.classWeights, std::back_inserter(weights));
  }
  return weights;
}

}  // namespace abele::train
