#include "train/run/history_records.hpp"

#include <cmath>
#include <limits>

#include "core/error.hpp"
#include "train/figures/monitoring.hpp"
#include "train/options/figure_kinds.hpp"

namespace abele::train {
namespace {

const std::string validationsRecord = "history/all-validations";

/// Stands for a figure that is absent.
constexpr double none = std::numeric_limits<double>::quiet_NaN();
constexpr std::int64_t metricsWidth = 5;
constexpr std::int64_t pointWidth = 3 + metricsWidth;
/// Beyond those widths, metrics end in these for each of their parts.
constexpr std::int64_t partWidth = 3;
constexpr std::int64_t figuresWidth = 7;
constexpr std::int64_t validationWidth = pointWidth + metricsWidth + figuresWidth + 1;

class TableWriter {
 public:
  void put(const Metrics& metrics) {
    cells_.insert(cells_.end(), {metrics.loss, metrics.accuracy.value_or(none),
                                 static_cast<double>(metrics.samples), metrics.seconds,
                                 static_cast<double>(metrics.terms)});
    for (const auto& [loss, weight, divisor] : metrics.parts)
      cells_.insert(cells_.end(), {loss, weight, divisor});
    partCells_ += partWidth * std::ssize(metrics.parts);
  }

  void put(const CurvePoint& point) {
    cells_.insert(cells_.end(), {static_cast<double>(point.step), point.learningRate,
                                 point.lossScale.value_or(none)});
    put(point.metrics);
  }

  void put(const Validation& validation) {
    const Progress& report = validation.report;
    put(CurvePoint{report.step, report.training, report.learningRate, report.lossScale});
    put(*report.validation);
    for (const FigureKind& kind : furtherFigureKinds().first(figuresWidth))
      cells_.push_back(kind.of(*report.validation).value_or(none));
    cells_.push_back(validation.value);
  }

  Array table(std::int64_t width) const {
    const std::int64_t rows = (std::ssize(cells_) - partCells_) / width;
    return Array::of({rows, rows == 0 ? width : std::ssize(cells_) / rows}, cells_);
  }

 private:
  std::vector<double> cells_;
  std::int64_t partCells_ = 0;
};

class TableReader {
 public:
  TableReader(const RecordReader& file, const std::string& name, std::int64_t width)
      : name_(name), table_(file.read(name, DataType::DOUBLE, 2)) {
    const std::int64_t eachPart = width == validationWidth ? 2 * partWidth : partWidth;
    parts_ = rows() == 0 ? 0 : (table_.shape()[1] - width) / eachPart;
    require(parts_ >= 0 && table_.shape()[1] == width + parts_ * eachPart,
            "it is damaged: '{}' is {}", name, table_.shape());
  }

  std::int64_t rows() const { return table_.shape()[0]; }

  Metrics metrics() {
    return {.loss = number(),
            .accuracy = optional(),
            .samples = count(),
            .seconds = number(),
            .terms = count(),
            .parts = parts()};
  }

  CurvePoint point() {
    CurvePoint point{.step = count(), .learningRate = number(), .lossScale = optional()};
    point.metrics = metrics();
    return point;
  }

  Validation validation() {
    const CurvePoint at = point();
    Metrics measured = metrics();
    for (const FigureKind& kind : furtherFigureKinds().first(figuresWidth))
      measured.figures.*kind.field = optional();
    return {{.training = at.metrics,
             .validation = measured,
             .step = at.step,
             .learningRate = at.learningRate,
             .lossScale = at.lossScale},
            number()};
  }

 private:
  double number() { return table_.data<double>()[next_++]; }

  std::vector<LossPart> parts() {
    std::vector<LossPart> all(parts_);
    for (LossPart& part : all) part = {number(), number(), number()};
    return all;
  }

  std::optional<double> optional() {
    const double value = number();
    return std::isnan(value) ? std::nullopt : std::optional(value);
  }

  std::int64_t count() {
    const double value = number();
    sum_ += value;  // A run goes on adding to these, and a report adds them up.
    require(0 <= value && sum_ <= 0x1p60, "it is damaged: '{}' has the count {}", name_, value);
    return static_cast<std::int64_t>(value);
  }

  std::string name_;
  Array table_;
  std::int64_t parts_ = 0;
  std::int64_t next_ = 0;
  double sum_ = 0;
};

void requirePossible(bool sound) { require(sound, "it is damaged: its history is impossible"); }

/// Each is in the history's epochs, or falls within one.
void readValidations(const RecordReader& file, const RunOptions& options, const LossPass& training,
                     History& history) {
  if (!file.records().contains(validationsRecord)) {
    for (Progress& epoch : history.epochs) {
      if (epoch.validation)
        history.addValidation(epoch, monitoredFigure(options, *epoch.validation), options.monitor);
    }
    return;
  }
  TableReader table(file, validationsRecord, validationWidth);
  const std::int64_t perEpoch = training.stepsFor(training.sampleCount());
  std::int64_t last = 0;
  for (std::int64_t i = 0; i < table.rows(); ++i) {
    auto [report, value] = table.validation();
    requirePossible(std::exchange(last, report.step) < report.step && last <= history.steps);
    report.epoch = static_cast<int>((report.step - 1) / perEpoch + 1);
    report.epochs = options.epochs;
    report.samplesPerEpoch = training.sampleCount();
    history.addValidation(report, value, options.monitor);
    if (report.step % perEpoch == 0 && report.epoch <= std::ssize(history.epochs))
      history.epochs[report.epoch - 1] = report;
  }
}

}  // namespace

void writeHistory(const RecordSink& write, const History& history) {
  TableWriter soFar;
  TableWriter epochs;
  TableWriter validation;
  TableWriter validations;
  TableWriter curve;
  soFar.put(history.epochSoFar);
  for (const Progress& epoch : history.epochs) {
    epochs.put(CurvePoint{epoch.step, epoch.training, epoch.learningRate, epoch.lossScale});
    if (epoch.validation) validation.put(*epoch.validation);
  }
  for (const Validation& each : history.validations) validations.put(each);
  for (const CurvePoint& point : history.curve) curve.put(point);
  write("history/epoch-so-far", soFar.table(metricsWidth));
  write("history/epochs", epochs.table(pointWidth));
  write("history/validation", validation.table(metricsWidth));
  write(validationsRecord, validations.table(validationWidth));
  write("history/curve", curve.table(pointWidth));
}

History readHistory(const RecordReader& file, const RunOptions& options, const LossPass& training,
                    const DataPasses* validating) {
  TableReader soFar(file, "history/epoch-so-far", metricsWidth);
  TableReader epochs(file, "history/epochs", pointWidth);
  TableReader validation(file, "history/validation", metricsWidth);
  TableReader curve(file, "history/curve", pointWidth);
  // Validation that comes as batches is no part of what a checkpoint is checked against, so earlier
  // epochs may lack it.
  const bool isWhole = validating != nullptr && validating->whole() != nullptr;
  requirePossible(
      soFar.rows() == 1 &&
      (isWhole ? validation.rows() == epochs.rows() : validation.rows() <= epochs.rows()) &&
      std::cmp_less_equal(curve.rows(), History::mostPoints));

  History history{.epochSoFar = soFar.metrics()};
  const std::int64_t count = training.sampleCount();
  const std::int64_t samples = history.epochSoFar.samples;
  requirePossible(0 <= samples && samples <= count &&
                  samples == training.samplesIn(training.stepsFor(samples)));
  const std::int64_t begun = epochs.rows() + (samples > 0 ? 1 : 0);
  require(begun <= options.epochs, "it has reached epoch {}, and this run has only {}", begun,
          options.epochs);
  history.steps = epochs.rows() * training.stepsFor(count) + training.stepsFor(samples);

  for (int epoch = 1; epoch <= epochs.rows(); ++epoch) {
    const CurvePoint end = epochs.point();
    const bool validates = validating != nullptr && epoch > epochs.rows() - validation.rows();
    requirePossible(end.metrics.samples == count && end.step == epoch * training.stepsFor(count));
    history.epochs.push_back(
        {.epoch = epoch,
         .epochs = options.epochs,
         .samplesPerEpoch = count,
         .training = end.metrics,
         .validation = validates ? std::optional(validation.metrics()) : std::nullopt,
         .step = end.step,
         .learningRate = end.learningRate,
         .lossScale = end.lossScale});
  }
  std::int64_t last = 0;
  for (std::int64_t i = 0; i < curve.rows(); ++i) {
    const std::int64_t step = history.curve.emplace_back(curve.point()).step;
    requirePossible(std::exchange(last, step) < step);
  }
  requirePossible(last == history.steps);
  if (validating != nullptr) readValidations(file, options, training, history);
  return history;
}

double secondsInHistory(const RecordReader& file) {
  TableReader curve(file, "history/curve", pointWidth);
  double seconds = 0;
  for (std::int64_t i = 0; i < curve.rows(); ++i) seconds += curve.point().metrics.seconds;
  return seconds;
}

}  // namespace abele::train
