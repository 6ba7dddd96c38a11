// Exporters store equal tensors once, and a tensor that is used in two forms twice.

#pragma once

#include <map>
#include <string>

#include "train/weights/export_record.hpp"

namespace abele::train {

/// By initializer.
using Origins = std::map<std::string, Origin>;

/// Gives each tensor that the framework had an initializer of its own, and its names there. Returns
/// their origins.
Origins separateMerged(ModelGraph& model, const ExportRecord& record);

/// Computes the second copy of a matrix from the first. Returns the matrices that were kept.
Values joinCopies(ModelGraph& model, const Values& weights, const Origins& origins);

}  // namespace abele::train
