// The figures that a model is judged by. Flags, logs, checkpoints and reports all read this table.

#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "abele/trainer.hpp"

namespace abele::train {

struct FigureKind {
  enum Scale { Error, Share, Score };

  Monitor monitor;
  /// In JSON.
  std::string_view key;
  /// For people.
  std::string_view title;
  /// Only an Error is better when it is lower. A Share is shown as a percentage.
  Scale scale;
  /// Null for those that are not among the Figures.
  std::optional<double> Figures::* field = nullptr;

  bool isOfQuantities() const {
    return monitor == Monitor::Mae || monitor == Monitor::Rmse || monitor == Monitor::R2;
  }
  std::optional<double> of(const Metrics& metrics) const;
  /// Of one class or quantity.
  std::optional<double> of(const Figures& figures, const std::string& name) const;
  std::string show(double value) const;
  /// What `--monitor` takes for it. Checkpoints store the first.
  std::vector<std::string> spellings() const;
};

/// Checkpoints hold them in this order.
std::span<const FigureKind> figureKinds();
/// All but the loss and the accuracy.
std::span<const FigureKind> furtherFigureKinds();
const FigureKind& kindOf(Monitor monitor);

}  // namespace abele::train
