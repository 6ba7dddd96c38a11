// What a model must be like to fit a data set.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "abele/dataset.hpp"

namespace abele::data {

struct InputDemand {
  /// Empty if any name will do.
  std::string name;
  /// Of one sample. Pictures have their channels first.
  Shape shape;
};

/// `shape` overrides the data's, unless it is empty. For a model that `convolves`, bytes with their
/// channels last are pictures.
InputDemand demandedInput(const Dataset& data, const Shape& shape, bool convolves = false);

struct OutputDemand {
  std::int64_t width;
  /// Of each quantity, if the loss compares quantities.
  std::vector<double> mean;
  std::vector<double> deviation;
};

/// `width` overrides the number of classes.
OutputDemand demandedOutput(const Dataset& data, const std::string& loss,
                            std::optional<std::int64_t> width);

}  // namespace abele::data
