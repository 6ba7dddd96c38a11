#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "abele/dataset.hpp"
#include "cli/command.hpp"

namespace abele::cli {

/// For a flag such as --hidden 128,64 or --input 3x32x32.
Parser listOf(std::vector<std::int64_t>& target);

/// How to read --data.
void addDataFlags(Command& command, DataOptions& options);

struct ValidationArguments {
  std::string path;
  std::string labels;
  std::optional<double> fraction;
};

/// Validation and augmentation.
void addTrainingDataFlags(Command& command, DataOptions& options, ValidationArguments& validation);

/// The data to train on, and any to validate with.
std::pair<Dataset, std::optional<Dataset>> loadTrainingData(const std::string& path,
                                                            const DataOptions& options,
                                                            const ValidationArguments& validation,
                                                            std::uint64_t seed);

}  // namespace abele::cli
