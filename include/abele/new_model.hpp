#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "abele/dataset.hpp"
#include "abele/onnx_model.hpp"

namespace abele {

enum class ModelKind {
  /// Dense layers with ReLU between them.
  Mlp,
  /// Rounds of 3x3 convolution, ReLU and 2x2 max pooling, and then an MLP.
  ConvNet,
};

struct NewModelOptions {
  /// The shape of one sample. A ConvNet's is the channels, the height and the width.
  Shape input;
  /// The number of classes, or of quantities to predict.
  std::optional<std::int64_t> outputs;
  /// The widths of the dense layers before the last.
  std::vector<std::int64_t> hidden = {128};
  /// For a ConvNet: the channels after each round. Unless set, 32 and 64.
  std::vector<std::int64_t> channels;
  /// The loss that it will be trained with, which says whether the data's labels are classes.
  std::string loss = "cross-entropy";
  std::uint64_t seed = 0;
};

/// An untrained model for batches of any size, with weights drawn as PyTorch draws them.
///
/// The sizes that are not set are those of `data`. For mse and l1, the model then ends in a fixed
/// scale and shift to the range of the labels, so that it learns prices as well as fractions.
OnnxModel newModel(ModelKind kind, const NewModelOptions& options,
                   const std::optional<Dataset>& data = std::nullopt);

}  // namespace abele
