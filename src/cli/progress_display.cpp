#include "cli/progress_display.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string_view>

#include "cli/output.hpp"
#include "train/figures/monitoring.hpp"
#include "train/options/figure_kinds.hpp"

namespace abele::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view eraseLine = "\r\x1b[K";

bool isTerminal() {
  const char* kind = std::getenv("TERM");
  // mpirun gives each rank a terminal, wherever its own output goes.
  if (std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr) return false;
  return ::isatty(STDOUT_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

int terminalColumns() {
  winsize size{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col : 80;
}

/// Six characters or so, with at least two significant digits.
std::string describeLoss(double loss) {
  const bool extreme = loss != 0 && (std::abs(loss) < 1e-3 || std::abs(loss) >= 1e5);
  return extreme ? fmt::format("{:.1e}", loss) : fmt::format("{:.4f}", loss);
}

std::string describeEpoch(const Progress& progress) {
  return fmt::format("epoch {:{}}/{}", progress.epoch, std::to_string(progress.epochs).size(),
                     progress.epochs);
}

std::string describeValidation(const std::optional<Metrics>& metrics, const RunOptions& run) {
  if (!metrics) return "";
  return fmt::format("  val {}{}{}", describeLoss(metrics->loss),
                     metrics->accuracy ? fmt::format(" {:.2f}%", 100 * *metrics->accuracy) : "",
                     describeMonitored(*metrics, run));
}

std::string plainLine(const Progress& progress, const RunOptions& run) {
  const Metrics& training = progress.training;
  const std::string place =
      progress.endsEpoch()
          ? ""
          : fmt::format(" at {}%", 100 * training.samples / progress.samplesPerEpoch);
  return fmt::format("{}{}  {}{}  {}\n", describeEpoch(progress), place, describeQuality(training),
                     describeValidation(progress.validation, run), describeSpeed(training));
}

/// Never fills the last column: a line that has wrapped cannot be erased.
std::string barLine(const Progress& progress, int columns) {
  const Metrics& training = progress.training;
  const std::string left = describeEpoch(progress) + "  ";
  const std::string right =
      fmt::format("{:3}%  {}  {}", 100 * training.samples / progress.samplesPerEpoch,
                  describeQuality(training), describeSpeed(training));
  // The width leaves room for the figures to grow, so that the bar does not jitter.
  constexpr int roomForFigures = 54;
  const std::int64_t width =
      std::min<std::int64_t>(columns - 1 - std::ssize(left) -
                                 std::max<std::int64_t>(roomForFigures, std::ssize(right) + 1),
                             40);
  if (width < 5) return (left + right).substr(0, columns - 1);
  const std::int64_t filled = width * training.samples / progress.samplesPerEpoch;
  return fmt::format("{}{:█<{}}{:░<{}} {}", left, "", filled, "", width - filled, right);
}

}  // namespace

std::string describeQuality(const Metrics& metrics) {
  std::vector<std::string> parts;
  parts.reserve(metrics.parts.size());
  for (const LossPart& part : metrics.parts) parts.push_back(describeLoss(part.loss));
  return fmt::format(
      "loss {}{}{}", describeLoss(metrics.loss),
      parts.size() > 1 ? fmt::format(" ({})", fmt::join(parts, ", ")) : "",
      metrics.accuracy ? fmt::format("  accuracy {:.2f}%", 100 * *metrics.accuracy) : "");
}

std::string describeMonitored(const Metrics& metrics, const RunOptions& run) {
  const train::FigureKind& kind = train::kindOf(run.monitor);
  // The best of a run has no figures for single classes.
  const bool hasParts = !metrics.figures.classes.empty() || !metrics.figures.quantities.empty();
  if (kind.field == nullptr || (!run.monitorClass.empty() && !hasParts)) return "";
  return fmt::format("  {} {}", train::monitoredTitle(run),
                     kind.show(train::monitoredFigure(run, metrics)));
}

std::string describeSpeed(const Metrics& metrics) {
  const double speed = static_cast<double>(metrics.samples) / metrics.seconds;
  return fmt::format("{:.{}f} samples/s", speed, speed < 10 ? 2 : 0);
}

ProgressDisplay::ProgressDisplay(const RunOptions& run)
    : run_(run),
      onTerminal_(isTerminal()),
      lastShown_(onTerminal_ ? Clock::time_point() : Clock::now()) {}

ProgressDisplay::~ProgressDisplay() {
  if (onTerminal_) sayText(eraseLine);
}

void ProgressDisplay::show(const Progress& progress) {
  const Clock::time_point now = Clock::now();
  const bool stays = progress.endsEpoch() || progress.validation;
  if (!stays && now - lastShown_ < (onTerminal_ ? 100ms : 30s)) return;
  lastShown_ = now;
  const bool drawsBar = onTerminal_ && !stays;
  say("{}{}", onTerminal_ ? eraseLine : "",
      drawsBar ? barLine(progress, terminalColumns()) : plainLine(progress, run_));
}

}  // namespace abele::cli
