#pragma once

#include <string>

#include "cli/command.hpp"
#include "data/pictures/splits.hpp"

namespace abele::cli {

/// What the commands that run a model on data share.
struct ModelArguments {
  std::string model;
  std::string data;
  train::AllOptions options;

  /// The model, --data and how to read it, --batch and --threads.
  void addTo(Command& command) {
    command.add("Options", {{"model", &model, "The ONNX model", "FILE", true},
                            {"--data", &data,
                             "Arrays (.npz, .npy, .safetensors, IDX), a table\n"
                             "(CSV, JSON, Parquet), or a folder of pictures for each class",
                             "PATH", true}});
    command.add(options, {OptionTopic::Batches, OptionTopic::Data});
  }

  Dataset loadData() const { return Dataset::load(data, options.data); }
  Dataset loadData(data::Purpose purpose) const {
    return data::loadFor(purpose, data, options.data);
  }
};

}  // namespace abele::cli
