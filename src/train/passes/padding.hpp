// Whether ragged samples may be padded.
//
// A model that takes no mask may still ignore padding, as a causal one does, or one that looks for
// the token 0. One that takes its last step, or a mean over its length, does not. The graph cannot
// prove the first kind, so a few samples are run with padding and without.

#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>

#include "train/steps/lengths.hpp"
#include "train/steps/steps.hpp"

namespace abele::train {

/// The Lengths that the samples of a batch must share, and why.
struct UnpaddedLengths {
  std::set<std::size_t> indices;
  std::string reason;

  explicit operator bool() const { return !indices.empty(); }
};

/// Remembers what it has found of a model, and what it has warned of.
class PaddingJudge {
 public:
  explicit PaddingJudge(Steps& steps) : steps_(steps) {}

  /// Only those in which the samples differ. `lossesFault` says why the loss would count padding,
  /// if it would. Throws for a sample that has no result without padding.
  UnpaddedLengths judge(const Network& network, const Dataset& data, const Samples& samples,
                        const Batching& batching, const Lengths& lengths, bool isOwnLoss = false,
                        const std::string& lossesFault = "");

  /// Unless it has said so before.
  void warn(const std::string& message);

 private:
  class Case;

  Steps& steps_;
  /// Whether padding changes the results, by outputs, input and mask.
  std::map<std::tuple<std::vector<std::string>, std::string, std::string>, bool> changes_;
  std::set<std::string> warnings_;
};

}  // namespace abele::train
