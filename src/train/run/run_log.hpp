#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>

#include "abele/trainer.hpp"
#include "train/run/checksum.hpp"

namespace abele::train {

/// How far a log had come, by which a checkpoint knows its own.
struct LogMark {
  std::int64_t bytes = 0;
  /// A checkpoint need not have it.
  std::optional<std::int64_t> checksum = std::nullopt;
};

/// A line of JSON for each event of a run, written at once. With no path it does nothing.
class RunLog {
 public:
  RunLog() = default;
  /// Goes on from the mark if the file starts as the mark says, and else begins anew.
  RunLog(const std::string& path, const LogMark& mark);

  /// Waits until the lines so far are on the disk.
  LogMark mark() const;

  void step(const Progress& progress, const Metrics& batch);
  void epoch(const Progress& progress);
  /// One within an epoch.
  void validation(const Progress& progress);
  /// `reason` is a word that needs no escaping.
  void end(std::string_view reason, std::int64_t step, int bestEpoch);

 private:
  bool takeUp(const LogMark& mark);
  void write(const std::string& line);

  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::int64_t bytes_ = 0;
  Checksum checksum_;
};

}  // namespace abele::train
