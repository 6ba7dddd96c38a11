#pragma once

#include <string>

#include "abele/dataset.hpp"
#include "data/preprocessing.hpp"

namespace abele::data {

/// A tensor that a model computes.
struct Output {
  std::string name;
  /// Whether it is one of the model's outputs, and not a tensor in between.
  bool isFinal = true;
  /// Otherwise it holds scores.
  bool holdsProbabilities = false;
};

/// A CSV file with a row for each sample: which it is, and what `values` say of it.
std::string predictionTable(const Dataset& data, const Array& values, const Output& output,
                            const Preprocessing& preprocessing);

}  // namespace abele::data
