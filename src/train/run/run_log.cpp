#include "train/run/run_log.hpp"

#include <cmath>
#include <filesystem>
#include <system_error>

#include "core/error.hpp"
#include "core/files.hpp"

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

}  // namespace

RunLog::RunLog(const std::string& path, std::int64_t kept) : path_(path), bytes_(kept) {
  if (path.empty()) return;
  std::error_code irregular;
  const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path, irregular));
  bytes_ = irregular ? 0 : std::min(size, kept);
  if (!irregular) std::filesystem::resize_file(path, bytes_);
  file_.open(path, std::ios::binary | std::ios::app);
  write("");
}

void RunLog::step(const Progress& progress, const Metrics& batch) {
  if (!path_.empty()) write(opening("step", progress, batch) + "}\n");
}

void RunLog::epoch(const Progress& progress) {
  const std::optional<Metrics>& validation = progress.validation;
  write(fmt::format(
      R"({}, "val_loss": {}, "val_accuracy": {}, "best": {}, "seconds": {:.6f}}})"
      "\n",
      opening("epoch", progress, progress.training), validation ? json(validation->loss) : "null",
      validation ? json(validation->accuracy) : "null", progress.best, progress.training.seconds));
}

void RunLog::end(std::string_view reason, std::int64_t step, int bestEpoch) {
  write(fmt::format(R"({{"event": "end", "reason": "{}", "step": {}, "best_epoch": {}}})"
                    "\n",
                    reason, step, bestEpoch == 0 ? "null" : fmt::to_string(bestEpoch)));
}

void RunLog::write(const std::string& line) {
  if (path_.empty()) return;
  file_ << line << std::flush;
  requireSuccess(file_.good(), "write", path_);
  bytes_ += std::ssize(line);
}

}  // namespace abele::train
