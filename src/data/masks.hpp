// The inputs that go with a sequence and can be made: masks, lengths, positions and token types.

#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "abele/onnx_model.hpp"
#include "data/contents.hpp"

namespace abele::data {

/// A model's inputs, and what its operators say of them.
struct PaddingHints {
  std::vector<OnnxValue> inputs;
  /// Those that are read as the lengths of sequences.
  std::set<std::string> lengths = {};
  /// What the model takes for padding: a token that it looks for, or a label that its loss ignores.
  std::map<std::string, double> fills = {};
};

/// Whether its name says so.
bool isMask(const std::string& input);

/// True at each position of each sample and false in the padding, or else the reverse.
Ragged maskOf(const Spans& spans, bool marksPadding = false);

/// For samples that were given as lists: makes each such input that the model takes and the data
/// lacks, and settles what stands in the padding. An input that cannot be made
/// gets a refusal, since it may not be needed.
void addMasks(Dataset::Contents& contents, const PaddingHints& hints);

}  // namespace abele::data
