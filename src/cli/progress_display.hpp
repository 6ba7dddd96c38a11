#pragma once

#include <chrono>
#include <string>

#include "abele/trainer.hpp"

namespace abele::cli {

/// Such as "loss 0.1234  accuracy 96.21%".
std::string describeQuality(const Metrics& metrics);
/// Such as "  macro F1 91.30%", if the run monitors neither the loss nor the accuracy.
std::string describeMonitored(const Metrics& metrics, const RunOptions& run);
/// Such as "41200 samples/s".
std::string describeSpeed(const Metrics& metrics);

/// Writes a line for each epoch and each validation to standard output. Within an epoch it draws a
/// bar on a terminal, and elsewhere writes a line now and then.
class ProgressDisplay {
 public:
  explicit ProgressDisplay(const RunOptions& run);
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  /// Erases the bar, so that an error starts on a clean line.
  ~ProgressDisplay();

  void show(const Progress& progress);

 private:
  using Clock = std::chrono::steady_clock;

  const RunOptions& run_;
  bool onTerminal_;
  Clock::time_point lastShown_;
};

}  // namespace abele::cli
