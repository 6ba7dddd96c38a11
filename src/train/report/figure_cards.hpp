#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "abele/figures.hpp"
#include "train/losses/outcome.hpp"
#include "train/report/chart.hpp"

namespace abele::train {

/// Labels and predictions of the first few quantities, evenly spread over the data.
class Scatter {
 public:
  void add(const Outcome& outcome);
  /// A card for each quantity. `data` is text that says what was measured.
  std::string cards(const Figures& figures, const std::string& data) const;

 private:
  struct Column {
    std::vector<Series::Point> points;
    std::int64_t seen = 0;
    std::int64_t stride = 1;
  };

  std::vector<Column> columns_;
};

/// A table with a row for each class or quantity, and one for their mean.
std::string figuresCard(const Figures& figures, const std::string& data);

}  // namespace abele::train
