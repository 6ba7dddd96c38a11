// Running a network over a data set.

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "abele/trainer.hpp"
#include "train/batching.hpp"
#include "train/losses.hpp"
#include "train/sessions.hpp"

namespace abele::train {

/// Measures a loss over a data set, and in training mode also lowers it.
class LossPass {
 public:
  /// Checks the data and compiles every step, so that `run` meets no error of theirs.
  LossPass(Sessions& sessions, Network& network, const Dataset& data,
           const TrainerOptions& options);

  std::int64_t sampleCount() const { return samples_.count; }

  /// `order` lists every sample. After each batch `goOn` sees the totals, and may end the pass.
  Metrics run(std::span<const std::int64_t> order,
              const std::function<bool(const Metrics&)>& goOn = nullptr) const;
  Metrics runInOrder() const;
  /// Of the first batch. The sessions must be timed.
  Profile profile() const;

 private:
  Arrays gather(const Batch& batch) const;
  const Step& stepFor(const Batch& batch, const Arrays& inputs) const;

  Sessions& sessions_;
  const Network& network_;
  Samples samples_;
  Batching batching_;
  std::unique_ptr<Loss> loss_;
};

/// The network's outputs for all samples.
Arrays predict(Sessions& sessions, Network& network, const Dataset& data,
               std::optional<std::int64_t> batchSize);
/// Of its first batch. The sessions must be timed.
Profile profilePrediction(Sessions& sessions, Network& network, const Dataset& data,
                          std::optional<std::int64_t> batchSize);

}  // namespace abele::train
