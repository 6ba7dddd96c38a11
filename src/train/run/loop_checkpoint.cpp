#include "train/run/loop_checkpoint.hpp"

#include <charconv>

#include "core/wording.hpp"
#include "train/run/state_records.hpp"

namespace abele::train {
namespace {

const std::string loopSetting = "own-loop";
const std::string setPrefix = "set/";
const std::string balancedPrefix = "balanced/";

/// The loop chooses its batches, and its learning rate is part of the state.
std::vector<Setting> settingsOfLoop(Learner& learner) {
  std::vector<Setting> settings = settingsOf(learner.steps.options(), {}, {}, /*batchSize=*/0);
  std::erase_if(settings, [](const Setting& each) { return each.name == "lr"; });
  for (Setting& each : settings) each.kind = Setting::Flag;
  settings.push_back({"model", learner.givenDigest(), Setting::Digest});
  settings.push_back({loopSetting, "true"});
  return settings;
}

/// The optimizer's state has no shapes to compare with until a step has been compiled.
Arrays readTensors(const RecordReader& file, const std::string& prefix, const Model& model) {
  Arrays tensors;
  for (const std::string& name : namesAfter(prefix, file)) {
    const auto& [type, shape, offset] = file.records().at(prefix + name);
    const Value weight = model.graph.find(name);
    const bool isKnown = model.parameters.contains(name);
    require(
        isKnown ? shape == model.parameters.at(name).info.shape() : !weight && prefix != setPrefix,
        "its {} does not suit this model", cited(name));
    tensors[name] = file.read(prefix + name, type, shape.size());
  }
  return tensors;
}

BalancedWeights readBalanced(const RecordReader& file) {
  BalancedWeights balanced;
  for (const std::string& name : namesAfter(balancedPrefix, file)) {
    std::size_t loss = 0;
    std::from_chars(name.data(), name.data() + name.size(), loss);
    balanced[loss] = file.read(balancedPrefix + name, DataType::DOUBLE, 1).toVector<double>();
  }
  return balanced;
}

}  // namespace

bool isOfOwnLoop(const RecordReader& file) { return !readSetting(file, loopSetting).empty(); }

void saveLoop(const std::string& path, Learner& learner, const LoopState& state) {
  const Parameters& parameters = learner.model.parameters;
  writeRecords(path, [&](const RecordSink& write) {
    writeSettings(write, settingsOfLoop(learner));
    writeCount(write, "earlier-epochs", state.epochsBegun);
    writeLearningRate(write, learner.steps.options().learningRate);
    for (const auto& [loss, weights] : state.balanced)
      write(balancedPrefix + fmt::to_string(loss), Array::of({std::ssize(weights)}, weights));
    writeText(write, "preprocessing", state.preprocessing);
    writeText(write, "note", state.note);
    std::set<std::string> others = learner.weightsSet();
    for (const std::string& name : learner.state()) {
      write(statePrefix + name, parameters.read(name));
      others.erase(name);
    }
    for (const std::string& name : others) write(setPrefix + name, parameters.read(name));
  });
}

void loadLoop(const std::string& path, Learner& learner,
              const std::function<void(const LoopState&)>& accept) {
  readingCheckpoint(path, [&](const RecordReader& file) {
    require(isOfOwnLoop(file), "it is of a run, and not of a loop of your own; resume that run");
    checkSettings(file, settingsOfLoop(learner), /*allowChanges=*/false);
    const double rate = readLearningRate(file).value_or(learner.steps.options().learningRate);
    Arrays state = readTensors(file, statePrefix, learner.model);
    const Arrays others = readTensors(file, setPrefix, learner.model);
    for (const std::string& name : learner.weightsSet()) {
      require(
          state.contains(name) || others.contains(name),
          "it lacks the given value of {}, which has been set since; load it into a new Trainer",
          cited(name));
    }
    for (const std::string& name : learner.changingWeights()) {
      require(state.contains(name), "it is from before the first step; load it into a new Trainer");
    }
    accept({.epochsBegun = readCount(file, "earlier-epochs"),
            .preprocessing = readText(file, "preprocessing"),
            .note = readText(file, "note"),
            .balanced = readBalanced(file)});
    learner.setWeights(others);
    learner.restore(state);
    learner.steps.setPeakLearningRate(rate);
  });
}

}  // namespace abele::train
