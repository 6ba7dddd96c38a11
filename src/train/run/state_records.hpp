// The kinds of records that every checkpoint has.

#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/error_context.hpp"
#include "graph/lowering/parameters.hpp"
#include "train/options/settings.hpp"
#include "train/run/records.hpp"

namespace abele::train {

inline const std::string statePrefix = "state/";

void writeCount(const RecordSink& write, const std::string& name, std::int64_t count);
std::int64_t readCount(const RecordReader& file, const std::string& name);

/// Empty text has no record.
void writeText(const RecordSink& write, const std::string& name, const std::string& text);
std::string readText(const RecordReader& file, const std::string& name);

/// The one that a schedule scales. A run's checkpoint need not have it.
void writeLearningRate(const RecordSink& write, double rate);
std::optional<double> readLearningRate(const RecordReader& file);

void writeSettings(const RecordSink& write, const std::vector<Setting>& settings);
std::string readSetting(const RecordReader& file, const std::string& name);
/// Throws for the first that differs.
void checkSettings(const RecordReader& file, const std::vector<Setting>& settings,
                   bool allowChanges);

std::set<std::string> namesAfter(const std::string& prefix, const RecordReader& file);
/// Throws unless the records with this prefix are just those tensors, in their types and shapes.
void checkTensors(const RecordReader& file, const std::string& prefix,
                  const std::vector<std::string>& wanted, const Parameters& parameters);

/// Calls `read` with the file, and names that in its errors.
template <class Read>
auto readingCheckpoint(const std::string& path, const Read& read) {
  const File opened(path);
  return withContext([&] { return fmt::format("cannot resume from '{}'", path); },
                     [&] { return read(RecordReader(opened)); });
}

}  // namespace abele::train
