#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace abele {

/// Of one class, or of one of a sample's yes-or-no labels. A ratio of nothing to nothing is 0.
struct ClassFigures {
  /// Its number, if it has no name.
  std::string name;
  double precision = 0;
  double recall = 0;
  double f1 = 0;
  /// The labels of this class.
  std::int64_t samples = 0;
  /// Where the choice is between two, and the labels have both.
  std::optional<double> auc = std::nullopt;
};

/// Of one place along the output's last axis.
struct QuantityFigures {
  std::string name;
  double mae = 0;
  double rmse = 0;
  /// It needs two samples.
  std::optional<double> r2 = std::nullopt;
};

/// How well an output meets its labels. Each figure is scikit-learn's, and is the plain mean over
/// the classes or the quantities. Those that do not apply are unset.
struct Figures {
  std::optional<double> macroPrecision = std::nullopt;
  std::optional<double> macroRecall = std::nullopt;
  std::optional<double> macroF1 = std::nullopt;
  /// The area under the ROC curve, for at most 2^24 labels.
  std::optional<double> auc = std::nullopt;
  std::optional<double> mae = std::nullopt;
  std::optional<double> rmse = std::nullopt;
  std::optional<double> r2 = std::nullopt;

  /// Those that are among the labels or the predictions.
  std::vector<ClassFigures> classes = {};
  std::vector<QuantityFigures> quantities = {};
};

}  // namespace abele
