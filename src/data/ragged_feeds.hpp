// Fitting ragged arrays to a model's inputs.

#pragma once

#include <vector>

#include "data/samples.hpp"

namespace abele::data {

/// Adds its Length to `lengths`, unless that is there. Its shape is that of all the samples.
Feed raggedFeedFor(const OnnxValue& input, SampleAxis axis, const Dataset& data,
                   std::vector<Length>& lengths);

/// Once all feeds are made, throws unless those that belong together have the same lengths.
void settleLengths(std::vector<Length>& lengths, const std::vector<Feed>& feeds,
                   const std::vector<OnnxValue>& inputs, const Dataset& data);

/// Throws, and names the first sample that differs. The message ends in `others` and its length.
void requireSameLengths(const Spans& given, const Spans& wanted, const std::string& place,
                        const std::string& others, const Dataset& data);

}  // namespace abele::data
