#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "abele/trainer.hpp"
#include "train/network.hpp"

namespace popart {
class Session;
}

namespace abele::train {

/// Differentiates a Trainer's loss. Its sessions have their own weights, which they never update.
class Gradients {
 public:
  /// All must outlive it.
  Gradients(const OnnxModel& model, const std::set<std::string>& trained,
            const TrainerOptions& options)
      : model_(model), trained_(trained), options_(options) {}

  /// `network` is the model's network for the loss. With no tensors named, the trained are taken.
  Arrays of(const std::vector<std::string>& tensors, Network& network, const Arrays& weights,
            const Dataset& data);

 private:
  void requireInNetwork(const std::string& tensor, const Network& network) const;

  const OnnxModel& model_;
  const std::set<std::string>& trained_;
  const TrainerOptions& options_;
  /// By the gradients that they return, and the types of their inputs.
  std::map<std::pair<std::vector<std::string>, TensorTypes>, std::shared_ptr<popart::Session>>
      sessions_;
};

}  // namespace abele::train
