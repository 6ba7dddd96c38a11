// A NaN or an infinity in the data is the data's fault, so errors name the array and the sample.

#pragma once

#include <functional>
#include <string>

#include "data/samples.hpp"
#include "train/steps/steps.hpp"

namespace abele::train {

/// It would make the loss a NaN, so a loop that skips such batches catches it as a Divergence.
class DataNotFinite : public Divergence {
 public:
  using Divergence::Divergence;
};

/// Throws for what toleranceOf does not allow. An array that is too large to go through now will
/// throw as its batches are read.
void requireFiniteInputs(const Network& network, bool trains, data::Samples& samples);

/// The labels have their samples first.
void requireFiniteLabels(const Array& labels, std::int64_t samples, const std::string& place,
                         const std::function<std::int64_t(std::int64_t)>& numberOf);

/// For a step whose loss is not finite. Throws if it would be, with 0 for each input that is not.
void blameInputs(Steps& steps, const StepRequest& request, const data::Samples& samples,
                 const data::Batch& batch, Arrays inputs);

/// For the same. A mean over no positions is a NaN, so it throws if the batch has such a sample.
void blameEmptySample(const data::Samples& samples, const data::Batch& batch);

/// Warns if an output holds a NaN, and the data could be why.
void warnOfSpoiltOutputs(const data::Samples& samples, const Arrays& outputs);

}  // namespace abele::train
