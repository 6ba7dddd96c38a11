#include "train/passes/data_passes.hpp"

namespace abele::train {

const std::string& descriptionOf(const TrainerData& data) {
  const auto* whole = std::get_if<Dataset>(&data);
  return whole != nullptr ? whole->description() : std::get<Batches>(data).description;
}

void forEachPart(const TrainerData& data, const std::function<bool(const Dataset&)>& visit) {
  if (const auto* whole = std::get_if<Dataset>(&data)) {
    visit(*whole);
    return;
  }
  const Batches::Next next = std::get<Batches>(data).begin();
  std::optional<Dataset> batch = next();
  while (batch && visit(*batch)) batch = next();
}

DataPasses::DataPasses(const TrainerData& data, Prepare prepare, bool waits)
    : data_(data), prepare_(std::move(prepare)) {
  if (const auto* all = std::get_if<Dataset>(&data); all != nullptr && !waits)
    whole_.emplace(prepare_(*all));
}

std::optional<std::int64_t> DataPasses::stepCount() const {
  if (whole_) return whole_->stepsFor(whole_->sampleCount());
  const auto* batches = std::get_if<Batches>(&data_);
  return batches != nullptr ? batches->count : std::nullopt;
}

Metrics DataPasses::run(std::optional<std::int64_t> epoch, Metrics done,
                        const LossPass::Listener& listener, const OutcomeSink& sink) const {
  if (whole_)
    return epoch ? whole_->runEpoch(*epoch, done, listener)
                 : whole_->runInOrder(done, listener, sink);
  bool goesOn = true;
  const LossPass::Listener listen = [&](const Metrics& totals, const Metrics& batch) {
    return goesOn = listener(totals, batch);
  };
  forEachPart(data_, [&](const Dataset& part) {
    done = prepare_(part).runInOrder(done, listener ? listen : nullptr, sink);
    return goesOn;
  });
  require(done.samples > 0, "{} has no batches", descriptionOf(data_));
  require(done.terms > 0 || !goesOn, "{} has no label that is not ignored", descriptionOf(data_));
  return done;
}

}  // namespace abele::train
