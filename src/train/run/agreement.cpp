#include "train/run/agreement.hpp"

#include <sstream>

#include "abele/ranks.hpp"
#include "core/error.hpp"
#include "runtime/ranks/job.hpp"

#include "train/options/table.hpp"
#include "train/run/digests.hpp"

namespace abele::train {
namespace {

/// Throws for the first in which some rank differs from rank 0.
void compare(std::string_view activity, const std::vector<Setting>& settings) {
  std::string own;
  for (const Setting& setting : settings) {
    own += (setting.value.empty() ? "it unset" : fmt::format("{:?}", setting.value)) + '\n';
  }
  std::vector<std::istringstream> ranks;
  for (const std::string& each : ranks::Job::current().gather(activity, own)) {
    ranks.emplace_back(each);
  }
  for (const Setting& setting : settings) {
    std::string first;
    std::getline(ranks.front(), first);
    for (std::size_t rank = 1; rank < ranks.size(); ++rank) {
      std::string other;
      std::getline(ranks[rank], other);
      require(other == first || setting.kind != Setting::Digest,
              "the ranks disagree on the {}: that of rank {} differs from that of rank 0",
              setting.name, rank);
      require(other == first, "the ranks disagree on '{}': rank 0 has {}, and rank {} has {}",
              setting.name, first, rank, other);
    }
  }
}

}  // namespace

void Agreement::check(std::string_view activity, const LossPass& pass, const DataOptions& data,
                      const RunOptions& run, const LossPass* validation) {
  if (rankCount() == 1) return;
  if (modelDigest_.empty()) modelDigest_ = digestOf(pass.network().model());
  const TrainerOptions& options = steps_.options();
  // The size of a batch may follow from the number of samples, which is then to blame.
  std::vector<Setting> settings =
      settingsOf(options, run, data, options.batchSize.value_or(defaults::batchSize), true);
  using enum Setting::Kind;
  settings.insert(settings.end(),
                  {{"epochs", fmt::to_string(run.epochs)},
                   {"model", modelDigest_, Digest},
                   {"data", digestOf(pass), Digest},
                   {"validation data", validation != nullptr ? digestOf(*validation) : "", Digest},
                   {"samples", fmt::to_string(pass.sampleCount())},
                   {"batch", fmt::to_string(pass.batchSize())},
                   {"loss function", lossDigestOf(pass), Digest}});
  compare(activity, settings);
}

bool onAnyRank(std::string_view activity, bool holds) {
  return ranks::Job::current().any(activity, holds);
}

void requireSameStep(std::int64_t step, const std::string& checkpoint) {
  const auto steps = ranks::Job::current().gather("resuming", fmt::to_string(step));
  for (std::size_t rank = 1; rank < steps.size(); ++rank) {
    require(steps[rank] == steps.front(),
            "the ranks disagree on the checkpoint '{}': rank 0 would go on after step {}, and rank "
            "{} after step {}; each rank must be able to read it",
            checkpoint, steps.front(), rank, steps[rank]);
  }
}

}  // namespace abele::train
