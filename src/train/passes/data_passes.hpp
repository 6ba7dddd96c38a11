#pragma once

#include <functional>
#include <optional>

#include "train/passes/loss_pass.hpp"

namespace abele::train {

/// What errors call it.
const std::string& descriptionOf(const TrainerData& data);

/// Visits all the data at once, or each batch, until `visit` returns false.
void forEachPart(const TrainerData& data, const std::function<bool(const Dataset&)>& visit);

/// The passes over some data: one if it is given whole, and else one for each batch as it comes.
class DataPasses {
 public:
  using Prepare = std::function<LossPass(const Dataset&)>;

  /// Data that is given whole is prepared and checked at once, unless it `waits` for its turn.
  DataPasses(const TrainerData& data, Prepare prepare, bool waits = false);

  /// Null unless the data has been prepared whole.
  const LossPass* whole() const { return whole_ ? &*whole_ : nullptr; }
  LossPass* whole() { return whole_ ? &*whole_ : nullptr; }
  /// The steps of an epoch, if they are known ahead.
  std::optional<std::int64_t> stepCount() const;

  /// As LossPass::runEpoch. Batches are taken as they come, and so is all data with no epoch.
  /// A sink is as for LossPass::runInOrder.
  Metrics run(std::optional<std::int64_t> epoch, Metrics done, const LossPass::Listener& listener,
              const OutcomeSink& sink = nullptr) const;

 private:
  const TrainerData& data_;
  Prepare prepare_;
  std::optional<LossPass> whole_;
};

}  // namespace abele::train
