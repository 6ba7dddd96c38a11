#include "train/run/run_log.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/log.hpp"
#include "train/options/figure_kinds.hpp"

namespace abele::train {
namespace {

/// JSON has no NaN and no infinity.
std::string json(std::optional<double> number) {
  return number && std::isfinite(*number) ? fmt::to_string(*number) : "null";
}

std::string opening(std::string_view event, const Progress& progress, const Metrics& metrics) {
  return fmt::format(R"({{"event": "{}", "epoch": {}, "step": {}, "samples": {}, "loss": {}, )"
                     R"("accuracy": {}, "lr": {}, "loss_scale": {})",
                     event, progress.epoch, progress.step, metrics.samples, json(metrics.loss),
                     json(metrics.accuracy), progress.learningRate, json(progress.lossScale));
}

std::string validationFields(const Progress& progress) {
  std::string fields;
  for (const FigureKind& kind : figureKinds()) {
    const auto value = progress.validation ? kind.of(*progress.validation) : std::nullopt;
    if (value || kind.field == nullptr)
      fields += fmt::format(R"("val_{}": {}, )", kind.key, json(value));
  }
  return fmt::format(R"({}"best": {})", fields, progress.best);
}

}  // namespace

RunLog::RunLog(const std::string& path, const LogMark& mark) : path_(path) {
  if (path.empty()) return;
  // The shell has decided what stays of a file that the standard output leads to.
  const bool hasLines = path != "/dev/stdout" && path != "/dev/stderr" &&
                        std::filesystem::is_regular_file(path) && !std::filesystem::is_empty(path);
  if (hasLines && mark.bytes > 0 && !takeUp(mark))
    logAt(LogLevel::Warning, "'{}' is not the log of the run so far, so it begins anew", path);
  file_.reset(std::fopen(path.c_str(), "ae"));
  requireSuccess(file_ && (!hasLines || ::ftruncate(::fileno(file_.get()), bytes_) == 0), "write",
                 path);
}

bool RunLog::takeUp(const LogMark& mark) {
  std::ifstream file = openFile(path_);
  Checksum checksum;
  std::array<char, 1 << 16> block;
  char last = 0;
  for (std::int64_t left = mark.bytes; left > 0; left -= file.gcount()) {
    if (!file.read(block.data(), std::min(left, std::ssize(block)))) return false;
    checksum.add(block.data(), file.gcount());
    last = block[file.gcount() - 1];
  }
  if (last != '\n' || mark.checksum.value_or(checksum.value()) != checksum.value()) return false;
  bytes_ = mark.bytes;
  checksum_ = checksum;
  return true;
}

LogMark RunLog::mark() const {
  // If this fails, so does the checksum, after a power cut.
  if (file_) ::fdatasync(::fileno(file_.get()));
  return {bytes_, checksum_.value()};
}

void RunLog::step(const Progress& progress, const Metrics& batch) {
  if (file_) write(opening("step", progress, batch) + "}\n");
}

void RunLog::epoch(const Progress& progress) {
  write(fmt::format("{}, {}, \"seconds\": {:.6f}}}\n",
                    opening("epoch", progress, progress.training), validationFields(progress),
                    progress.training.seconds));
}

void RunLog::validation(const Progress& progress) {
  write(fmt::format(R"({{"event": "validation", "epoch": {}, "step": {}, {}}})"
                    "\n",
                    progress.epoch, progress.step, validationFields(progress)));
}

void RunLog::end(std::string_view reason, std::int64_t step, int bestEpoch) {
  write(fmt::format(R"({{"event": "end", "reason": "{}", "step": {}, "best_epoch": {}}})"
                    "\n",
                    reason, step, bestEpoch == 0 ? "null" : fmt::to_string(bestEpoch)));
}

void RunLog::write(const std::string& line) {
  if (!file_) return;
  const bool isWritten =
      std::fputs(line.c_str(), file_.get()) >= 0 && std::fflush(file_.get()) == 0;
  if (!isWritten && errno == EPIPE) {
    file_.reset();  // Its reader has seen enough.
    return;
  }
  requireSuccess(isWritten, "write", path_);
  bytes_ += std::ssize(line);
  checksum_.add(line.data(), line.size());
}

}  // namespace abele::train
