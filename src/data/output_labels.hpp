// Which labels go to which of several losses. `loss` is the option, as in loss_names.hpp. Only the
// first loss has classes with names, and only it may take the usual array "labels" unasked.

#pragma once

#include <string>
#include <vector>

#include "data/contents.hpp"
#include "data/preprocessing.hpp"

namespace abele::data {

/// Whether the first loss takes the usual array, and the data has it. Throws if it has classes with
/// names that only a later loss takes.
bool takesUsualLabels(const std::string& loss, const Dataset::Contents& contents);

/// The targets of a table that make the usual array: the one that the first loss names, or else
/// those that no loss names.
std::vector<std::string> usualTargets(const std::string& loss, std::vector<std::string> targets);
/// Gives each target that several losses or a function may ask for an array of its own name. The
/// usual array must be final.
void addNamedTargets(const std::string& loss, const std::vector<std::string>& targets,
                     Dataset::Contents& contents);

/// The record as it would be had this output been the only one.
Preprocessing recordForOutput(Preprocessing record, const std::string& output);

}  // namespace abele::data
