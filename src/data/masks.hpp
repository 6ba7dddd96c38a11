// The inputs through which a model learns of padding: masks, and lists of lengths.

#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "abele/onnx_model.hpp"
#include "data/contents.hpp"

namespace abele::data {

/// What a model's operators say of its inputs.
struct PaddingHints {
  /// Those that are read as the lengths of sequences.
  std::set<std::string> lengths;
  /// For the labels of a loss in the model, the value that it ignores.
  std::map<std::string, double> ignored;
};

/// Whether its name says so.
bool isMask(const std::string& input);
/// Whether an axis' name says that it holds the samples.
bool namesSamples(const std::string& symbol);

/// True at each position of each sample and false in the padding, or else the reverse.
Ragged maskOf(const Spans& spans, bool marksPadding = false);

/// For samples that were given as lists: makes each mask and each list of lengths that the model
/// takes and the data lacks, and settles what stands in the padding. An input that cannot be made
/// gets a refusal, since it may not be needed.
void addMasks(Dataset::Contents& contents, const std::vector<OnnxValue>& inputs,
              const PaddingHints& hints);

}  // namespace abele::data
