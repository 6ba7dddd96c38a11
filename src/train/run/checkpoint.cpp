#include "train/run/checkpoint.hpp"

#include <charconv>
#include <filesystem>

#include "train/run/history_records.hpp"
#include "train/run/loop_checkpoint.hpp"
#include "train/run/run_files.hpp"
#include "train/run/state_records.hpp"

namespace abele::train {
namespace {

const std::string bestPrefix = "best/";
const std::string sparePrefix = "unasked/";
const std::string rulesRecord = "weight-rules";

}  // namespace

void Checkpoint::save(const std::string& path, const std::vector<Setting>& settings,
                      const RunState& state, const Learner& learner) {
  writeRecords(path, [&](const RecordSink& write) {
    writeSettings(write, settings);
    for (const auto& [name, value] : state.circumstances)
      writeText(write, sparePrefix + name, value);
    writeLearningRate(write, learner.steps.options().learningRate);
    writeCount(write, "earlier-epochs", state.earlierEpochs);
    writeCount(write, "log-bytes", state.log.bytes);
    writeCount(write, "log-checksum", state.log.checksum.value_or(0));
    writeCount(write, rulesRecord, static_cast<std::int64_t>(learner.model.choice.rules));
    writeHistory(write, state.history);
    for (const std::string& name : learner.steps.state())
      write(statePrefix + name, learner.model.parameters.read(name));
    for (const auto& [name, weight] : state.bestWeights) write(bestPrefix + name, weight);
  });
}

std::optional<RunChoices> choicesToResume(const RunOptions& options) {
  const std::string path = checkpointOf(options);
  if (!options.resume || !std::filesystem::exists(path)) return std::nullopt;
  return readingCheckpoint(path, [](const RecordReader& file) {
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
  return readingCheckpoint(path, secondsInHistory);
}

RunState Checkpoint::check(const RecordReader& file, const Learner& learner) const {
  require(!isOfOwnLoop(file), "it is of a loop of your own, and not of a run; load it instead");
  const bool isBrief = !readSetting(file, RunIdentity::briefName).empty();
  checkSettings(file, isBrief ? identity_.brief() : identity_.full(), options_.allowChanges);
  RunState state{.earlierEpochs = readCount(file, "earlier-epochs"),
                 .history = readHistory(file, options_, training_, validation_),
                 .log = {readCount(file, "log-bytes")},
                 .isOfFewData = isBrief};
  for (const std::string& name : namesAfter(sparePrefix, file))
    state.circumstances[name] = readText(file, sparePrefix + name);
  if (file.records().contains("log-checksum")) state.log.checksum = readCount(file, "log-checksum");
  const bool hasBest = options_.keepBest && state.history.best() != nullptr;
  const Parameters& parameters = learner.model.parameters;
  checkTensors(file, statePrefix, learner.steps.state(), parameters);
  checkTensors(file, bestPrefix, hasBest ? learner.changingWeights() : std::vector<std::string>(),
               parameters);
  return state;
}

RunState Checkpoint::check(const std::string& path, const Learner& learner) const {
  return readingCheckpoint(path, [&](const RecordReader& file) { return check(file, learner); });
}

RunState Checkpoint::load(const std::string& path, Learner& learner) const {
  return readingCheckpoint(path, [&](const RecordReader& file) {
    RunState state = check(file, learner);
    // An observer may have set the rate. But a rate that is allowed to differ is meant to.
    const std::optional<double> rate = readLearningRate(file);
    if (rate && readSetting(file, "lr") == identity_.option("lr"))
      learner.steps.setPeakLearningRate(*rate);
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
