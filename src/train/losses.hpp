#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "abele/trainer.hpp"
#include "train/network.hpp"
#include "train/samples.hpp"

namespace abele::train {

/// What is minimised, over one data set.
class Loss {
 public:
  virtual ~Loss() = default;

  /// The network's model for micro-batches of `size`. The mean of its first output over them is the
  /// mean loss of the samples.
  virtual OnnxModel model(std::int64_t size) const = 0;
  /// What that model is fed besides the network's own inputs.
  virtual Arrays gather(const Batch&) const { return {}; }
  virtual std::optional<double> accuracy(const Batch&,
                                         const std::vector<Array>& /*outputs*/) const {
    return std::nullopt;
  }
};

bool isBuiltInLoss(const std::string& name);

/// The network whose one output the loss is taken from. Throws if the model has no such output.
Network networkForLoss(const OnnxModel& model, const TrainerOptions& options, Mode mode);

/// `output` is the type of the network's output for one sample. Throws if the labels do not fit it.
std::unique_ptr<Loss> makeLoss(const Network& network, const TensorType& output,
                               const Dataset& data, std::int64_t samples,
                               const TrainerOptions& options);

}  // namespace abele::train
