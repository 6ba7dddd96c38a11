#include "train/run/checkpoint.hpp"

#include <charconv>
#include <cmath>
#include <limits>
#include <set>

#include "core/error_context.hpp"
#include "core/wording.hpp"

namespace abele::train {
namespace {

const std::string settingPrefix = "setting/";
const std::string statePrefix = "state/";
const std::string bestPrefix = "best/";
const std::string rulesRecord = "weight-rules";

/// Stands for a figure that is absent.
constexpr double none = std::numeric_limits<double>::quiet_NaN();
constexpr std::int64_t metricsWidth = 5;
constexpr std::int64_t pointWidth = 3 + metricsWidth;

class TableWriter {
 public:
  void put(const Metrics& metrics) {
    cells_.insert(cells_.end(), {metrics.loss, metrics.accuracy.value_or(none),
                                 static_cast<double>(metrics.samples), metrics.seconds,
                                 static_cast<double>(metrics.terms)});
  }

  void put(const CurvePoint& point) {
    cells_.insert(cells_.end(), {static_cast<double>(point.step), point.learningRate,
                                 point.lossScale.value_or(none)});
    put(point.metrics);
  }

  Array table(std::int64_t width) const {
    return Array::of({std::ssize(cells_) / width, width}, cells_);
  }

 private:
  std::vector<double> cells_;
};

class TableReader {
 public:
  TableReader(const RecordReader& file, const std::string& name, std::int64_t width)
      : name_(name), table_(file.read(name, DataType::DOUBLE, 2)) {
    require(table_.shape()[1] == width, "it is damaged: '{}' is {}", name, table_.shape());
  }

  std::int64_t rows() const { return table_.shape()[0]; }

  Metrics metrics() {
    return {.loss = number(),
            .accuracy = optional(),
            .samples = count(),
            .seconds = number(),
            .terms = count()};
  }

  CurvePoint point() {
    CurvePoint point{.step = count(), .learningRate = number(), .lossScale = optional()};
    point.metrics = metrics();
    return point;
  }

 private:
  double number() { return table_.data<double>()[next_++]; }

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
  std::int64_t next_ = 0;
  double sum_ = 0;
};

void writeHistory(const RecordSink& write, const History& history) {
  TableWriter soFar;
  TableWriter epochs;
  TableWriter validation;
  TableWriter curve;
  soFar.put(history.epochSoFar);
  for (const Progress& epoch : history.epochs) {
    epochs.put(CurvePoint{epoch.step, epoch.training, epoch.learningRate, epoch.lossScale});
    if (epoch.validation) validation.put(*epoch.validation);
  }
  for (const CurvePoint& point : history.curve) curve.put(point);
  write("history/epoch-so-far", soFar.table(metricsWidth));
  write("history/epochs", epochs.table(pointWidth));
  write("history/validation", validation.table(metricsWidth));
  write("history/curve", curve.table(pointWidth));
}

History readHistory(const RecordReader& file, const RunOptions& options, const LossPass& training,
                    const DataPasses* validating) {
  TableReader soFar(file, "history/epoch-so-far", metricsWidth);
  TableReader epochs(file, "history/epochs", pointWidth);
  TableReader validation(file, "history/validation", metricsWidth);
  TableReader curve(file, "history/curve", pointWidth);
  const auto check = [](bool sound) { require(sound, "it is damaged: its history is impossible"); };
  // Validation that comes as batches is no part of what a checkpoint is checked against, so earlier
  // epochs may lack it.
  const bool isWhole = validating != nullptr && validating->whole() != nullptr;
  check(soFar.rows() == 1 &&
        (isWhole ? validation.rows() == epochs.rows() : validation.rows() <= epochs.rows()) &&
        std::cmp_less_equal(curve.rows(), History::mostPoints));

  History history{.epochSoFar = soFar.metrics()};
  const std::int64_t count = training.sampleCount();
  const std::int64_t samples = history.epochSoFar.samples;
  check(samples == count || (samples < count && samples % training.batchSize() == 0));
  const std::int64_t begun = epochs.rows() + (samples > 0 ? 1 : 0);
  require(begun <= options.epochs, "it has reached epoch {}, and this run has only {}", begun,
          options.epochs);
  history.steps = epochs.rows() * training.stepsFor(count) + training.stepsFor(samples);

  for (int epoch = 1; epoch <= epochs.rows(); ++epoch) {
    const CurvePoint end = epochs.point();
    const bool validates = validating != nullptr && epoch > epochs.rows() - validation.rows();
    check(end.metrics.samples == count && end.step == epoch * training.stepsFor(count));
    history.addEpoch({.epoch = epoch,
                      .epochs = options.epochs,
                      .samplesPerEpoch = count,
                      .training = end.metrics,
                      .validation = validates ? std::optional(validation.metrics()) : std::nullopt,
                      .step = end.step,
                      .learningRate = end.learningRate,
                      .lossScale = end.lossScale},
                     options.monitor);
  }
  std::int64_t last = 0;
  for (std::int64_t i = 0; i < curve.rows(); ++i) {
    const std::int64_t step = history.curve.emplace_back(curve.point()).step;
    check(std::exchange(last, step) < step);
  }
  check(last == history.steps);
  return history;
}

std::int64_t readCount(const RecordReader& file, const std::string& name) {
  const std::int64_t count = *file.read(name, DataType::INT64, 0).data<std::int64_t>();
  require(0 <= count && count <= 1LL << 50, "it is damaged: '{}' is {}", name, count);
  return count;
}

std::set<std::string> namesAfter(const std::string& prefix, const RecordReader& file) {
  std::set<std::string> names;
  for (const auto& [name, record] : file.records()) {
    if (name.starts_with(prefix)) names.insert(name.substr(prefix.size()));
  }
  return names;
}

/// Empty text has no record.
void writeText(const RecordSink& write, const std::string& name, const std::string& text) {
  if (!text.empty()) write(name, Array::copyOf(DataType::UINT8, {std::ssize(text)}, text.data()));
}

std::string readText(const RecordReader& file, const std::string& name) {
  if (!file.records().contains(name)) return {};
  const Array bytes = file.read(name, DataType::UINT8, 1);
  return {reinterpret_cast<const char*>(bytes.bytes()), bytes.byteSize()};
}

std::string readSetting(const RecordReader& file, const std::string& name) {
  return readText(file, settingPrefix + name);
}

void checkSettings(const RecordReader& file, const std::vector<Setting>& settings,
                   bool allowChanges) {
  std::set<std::string> stored = namesAfter(settingPrefix, file);
  for (const auto& [name, value, kind] : settings) {
    stored.erase(name);
    const std::string old = readSetting(file, name);
    if (old == value || (kind == Setting::Adjustable && allowChanges)) continue;
    require(name != "model", "it is of another model, or of other starting weights");
    require(kind != Setting::Digest, "it was made with other {}",
            name.ends_with("val") ? "validation data" : "training data");
    const auto shown = [](const std::string& text) {
      return text.empty() ? "unset" : fmt::format("{:?}", text.substr(0, 200));
    };
    fail("its '{}' is {}, and this run's is {}{}", name, shown(old), shown(value),
         kind == Setting::Adjustable ? "; to go on all the same, allow changes" : "");
  }
  if (!stored.empty())
    fail("it has the setting {}, which this Abele lacks", cited(*stored.begin()));
}

void checkTensors(const RecordReader& file, const std::string& prefix,
                  const std::vector<std::string>& wanted, const Parameters& parameters) {
  std::set<std::string> stored = namesAfter(prefix, file);
  for (const std::string& name : wanted) {
    const TensorInfo& tensor = parameters.at(name).info;
    require(stored.erase(name) != 0, "it lacks '{}', which this run trains with", name);
    const RecordReader::Record& record = file.records().at(prefix + name);
    require(TensorInfo(record.type, record.shape) == tensor,
            "its '{}' is not {} {}, as this run's is", name, tensor.dataType(), tensor.shape());
  }
  if (!stored.empty())
    fail("it has {}, which this run does not train with", cited(*stored.begin()));
}

template <class Read>
auto reading(const std::string& path, const Read& read) {
  const File opened(path);
  return withContext([&] { return fmt::format("cannot resume from '{}'", path); },
                     [&] { return read(RecordReader(opened)); });
}

}  // namespace

void Checkpoint::save(const std::string& path, const std::vector<Setting>& settings,
                      const RunState& state, const Learner& learner) {
  writeRecords(path, [&](const RecordSink& write) {
    for (const auto& [name, value, kind] : settings) writeText(write, settingPrefix + name, value);
    writeText(write, "start", state.startDigest);
    write("earlier-epochs", Array::of<std::int64_t>({}, {state.earlierEpochs}));
    write("log-bytes", Array::of<std::int64_t>({}, {state.log.bytes}));
    write("log-checksum", Array::of<std::int64_t>({}, {state.log.checksum.value_or(0)}));
    write(rulesRecord,
          Array::of<std::int64_t>({}, {static_cast<std::int64_t>(learner.model.choice.rules)}));
    writeHistory(write, state.history);
    for (const std::string& name : learner.steps.state())
      write(statePrefix + name, learner.model.parameters.read(name));
    for (const auto& [name, weight] : state.bestWeights) write(bestPrefix + name, weight);
  });
}

RunChoices choicesInCheckpoint(const std::string& path) {
  return reading(path, [](const RecordReader& file) {
    const std::int64_t number =
        file.records().contains(rulesRecord) ? readCount(file, rulesRecord) : 1;
    require(1 <= number && number <= static_cast<int>(WeightRules::Evidence),
            "it chose its weights by rules number {}, which this Abele lacks", number);
    const std::string text = readSetting(file, "accumulate");
    std::int64_t accumulation = 1;
    std::from_chars(text.data(), text.data() + text.size(), accumulation);
    return RunChoices{static_cast<WeightRules>(number),
                      accumulation > 1 ? std::optional(accumulation) : std::nullopt};
  });
}

double secondsInCheckpoint(const std::string& path) {
  return reading(path, [](const RecordReader& file) {
    TableReader curve(file, "history/curve", pointWidth);
    double seconds = 0;
    for (std::int64_t i = 0; i < curve.rows(); ++i) seconds += curve.point().metrics.seconds;
    return seconds;
  });
}

RunState Checkpoint::check(const RecordReader& file, const Learner& learner) const {
  const bool isBrief = !readSetting(file, RunIdentity::briefName).empty();
  checkSettings(file, isBrief ? identity_.brief() : identity_.full(), options_.allowChanges);
  RunState state{.earlierEpochs = readCount(file, "earlier-epochs"),
                 .history = readHistory(file, options_, training_, validation_),
                 .log = {readCount(file, "log-bytes")},
                 .startDigest = readText(file, "start")};
  if (file.records().contains("log-checksum")) state.log.checksum = readCount(file, "log-checksum");
  const bool hasBest = options_.keepBest && state.history.bestEpoch() != 0;
  const Parameters& parameters = learner.model.parameters;
  checkTensors(file, statePrefix, learner.steps.state(), parameters);
  checkTensors(file, bestPrefix, hasBest ? learner.changingWeights() : std::vector<std::string>(),
               parameters);
  return state;
}

RunState Checkpoint::check(const std::string& path, const Learner& learner) const {
  return reading(path, [&](const RecordReader& file) { return check(file, learner); });
}

RunState Checkpoint::load(const std::string& path, Learner& learner) const {
  return reading(path, [&](const RecordReader& file) {
    RunState state = check(file, learner);
    Parameters& parameters = learner.model.parameters;
    const auto read = [&](const std::string& prefix, const std::string& name) {
      const TensorInfo& tensor = parameters.at(name).info;
      return file.read(prefix + name, tensor.dataType(), tensor.rank());
    };
    for (const std::string& name : namesAfter(bestPrefix, file))
      state.bestWeights[name] = read(bestPrefix, name);
    for (const std::string& name : learner.steps.state())
      parameters.write(name, read(statePrefix, name));
    return state;
  });
}

}  // namespace abele::train
