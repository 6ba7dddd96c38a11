#pragma once

#include <cstdint>
#include <fstream>
#include <string>

#include "abele/trainer.hpp"

namespace abele::train {

/// A line of JSON for each event of a run, written at once. With no path it does nothing.
class RunLog {
 public:
  RunLog() = default;
  /// Keeps the first `kept` bytes of the file, which are those that a checkpoint knew of.
  RunLog(const std::string& path, std::int64_t kept);

  std::int64_t bytes() const { return bytes_; }

  void step(const Progress& progress, const Metrics& batch);
  void epoch(const Progress& progress);
  /// `reason` is a word that needs no escaping.
  void end(std::string_view reason, std::int64_t step, int bestEpoch);

 private:
  void write(const std::string& line);

  std::string path_;
  std::ofstream file_;
  std::int64_t bytes_ = 0;
};

}  // namespace abele::train
