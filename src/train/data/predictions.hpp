#pragma once

#include <string>

#include "abele/dataset.hpp"
#include "abele/onnx_model.hpp"
#include "train/data/preprocessing.hpp"

namespace abele::train {

/// A CSV file with a row for each sample: which it is, and what `values` say of it. They are those
/// of the model's tensor `output`.
std::string predictionTable(const Dataset& data, const Array& values, const std::string& output,
                            const OnnxModel& model, const Preprocessing& preprocessing);

}  // namespace abele::train
