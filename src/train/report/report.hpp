#pragma once

#include <optional>
#include <string>
#include <vector>

#include "abele/profile.hpp"
#include "train/report/confusion.hpp"
#include "train/report/figure_cards.hpp"
#include "train/run/run.hpp"

namespace abele::train {

struct Report {
  const PastRuns& run;
  /// What errors call the training data.
  std::string data;
  /// Empty if the labels are not classes.
  Confusion confusion = {};
  /// Empty if they are.
  Scatter scatter = {};
  Figures figures = {};
  /// Says what those three were taken on.
  std::string measuredData = {};
  std::vector<std::string> classNames = {};
  std::optional<Profile> profile = {};
  /// Whether the memory budget left no room to take the profile.
  bool isOverBudget = false;
};

/// One page of HTML that needs no other file.
std::string toHtml(const Report& report);

}  // namespace abele::train
