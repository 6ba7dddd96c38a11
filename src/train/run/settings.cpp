#include "train/run/settings.hpp"

#include <set>

#include "core/error.hpp"
#include "train/model_edits.hpp"
#include "train/optimizer.hpp"
#include "train/run/checksum.hpp"
#include "train/run/schedule.hpp"

namespace abele::train {
namespace {

/// Of what a model or data means, however its file was written. Checkpoints store it, so the same
/// input must give the same digest for ever.
class Digester {
 public:
  template <class... Parts>
  void addAll(const Parts&... parts) {
    (add(parts), ...);
  }

  std::string text() const { return fmt::format("{:08x}", checksum_.value()); }

 private:
  void add(std::monostate /*unread*/) {}
  void add(std::int64_t number) { checksum_.add(&number, sizeof number); }
  void add(double number) { checksum_.add(&number, sizeof number); }

  void add(const std::string& text) {
    add(std::int64_t{std::ssize(text)});
    checksum_.add(text.data(), text.size());
  }

  template <class T>
  void add(const std::vector<T>& list) {
    add(std::int64_t{std::ssize(list)});
    for (const T& item : list) add(item);
  }

  void add(const Array& array) {
    addAll(static_cast<std::int64_t>(array.type()), array.shape());
    if (array) checksum_.add(array.bytes(), array.byteSize());
  }

  void add(const OnnxNode& node) {
    addAll(node.domain, node.type, node.inputs, node.outputs);
    for (const auto& [name, attribute] : node.attributes) {
      add(name);
      std::visit([&](const auto& value) { add(value); }, attribute);
    }
  }

  void add(const OnnxValue& value) { add(value.name); }
  void add(const OnnxInitializer& initializer) { addAll(initializer.name, initializer.value); }
  void add(const std::shared_ptr<const OnnxGraph>& graph) { add(*graph); }
  void add(const OnnxGraph& graph) { addAll(graph.nodes, graph.outputs, graph.initializers); }

  Checksum checksum_;
};

template <class T>
std::string text(const T& value) {
  return value == T() ? "" : fmt::to_string(value);
}

template <class T>
std::string text(const std::optional<T>& value) {
  return value ? fmt::to_string(*value) : "";
}

std::string text(const std::vector<std::string>& patterns) {
  return fmt::to_string(fmt::join(std::set(patterns.begin(), patterns.end()), " "));
}

template <class Enum>
std::string nameOf(Enum choice, std::initializer_list<const char*> names) {
  return std::data(names)[static_cast<int>(choice)];
}

}  // namespace

std::string digestOf(const OnnxModel& model) {
  Digester digest;
  digest.addAll(model.graph);
  return digest.text();
}

std::string digestOf(const LossPass& pass) {
  Digester digest;
  std::int64_t bytesEach = 0;
  for (const auto& [name, array] : pass.inputsOf(0)) bytesEach += array.byteSize();
  const std::int64_t count = pass.sampleCount();
  const std::int64_t stride = (count * bytesEach >> 28) + 1;
  for (std::int64_t sample = 0; sample < count; sample += stride) {
    for (const auto& [name, array] : pass.inputsOf(sample)) digest.addAll(array);
  }
  for (std::int64_t sample = 0; sample < count; ++sample) digest.addAll(pass.labelsOf(sample));
  return digest.text();
}

std::vector<Setting> settingsOf(const TrainerOptions& trainer, const RunOptions& run,
                                const DataOptions& data, std::int64_t batchSize) {
  using enum Setting::Kind;
  const bool steps = run.schedule == Schedule::Step;
  return {
      {"loss", trainer.loss},
      {"select", trainer.output},
      {"class-axis", text(trainer.classAxis)},
      {"label-smoothing", text(trainer.labelSmoothing)},
      {"ignore-index", text(trainer.ignoreIndex)},
      {"train", text(trainer.train)},
      {"freeze", text(trainer.freeze)},
      {"untie", text(trainer.untie)},
      {"train-constants", text(trainer.trainConstants)},
      {"classes", text(trainer.classes)},
      {"lora", text(trainer.loraRank)},
      {"lora-alpha", text(trainer.loraAlpha.value_or(trainer.loraRank.value_or(0)))},
      {"lora-weights", text(trainer.loraWeights)},
      {"optimizer", nameOf(trainer.optimizer, {"sgd", "adam", "adamw"})},
      {"momentum", text(trainer.momentum.value_or(0))},
      {"flip", text(data.flip)},
      {"crop", text(data.crop)},
      {"seed", text(trainer.seed)},
      {"precision", trainer.precision == DataType::FLOAT     ? "f32"
                    : trainer.precision == DataType::FLOAT16 ? "f16"
                                                             : "bf16"},
      {"keep-best", text(run.keepBest)},
      {"monitor", nameOf(run.monitor, {"loss", "accuracy"})},
      {"lr", text(trainer.learningRate), Adjustable},
      {"weight-decay", text(weightDecayOf(trainer)), Adjustable},
      {"clip-norm", text(trainer.clipNorm), Adjustable},
      {"schedule", nameOf(run.schedule, {"constant", "cosine", "step"}), Adjustable},
      {"warmup", text(run.warmupSteps), Adjustable},
      {"min-lr", text(run.minLearningRate.value_or(0)), Adjustable},
      {"decay-every", text(run.decayEvery), Adjustable},
      {"decay-factor", steps ? text(run.decayFactor.value_or(defaultDecayFactor)) : "", Adjustable},
      // With another schedule, a longer run starts as a shorter one does.
      {"epochs", run.schedule == Schedule::Cosine ? text(run.epochs) : "", Adjustable},
      {"patience", text(run.patience), Adjustable},
      {"batch", text(batchSize)},
  };
}

std::vector<Setting> withDigests(std::vector<Setting> settings, const OnnxModel& model,
                                 const TrainerOptions& trainer, const LossPass& training,
                                 const LossPass* validation) {
  using enum Setting::Kind;
  // Options may edit the model and shape the data, so those come first, and get the blame.
  settings.insert(
      settings.end(),
      {{"model", digestOf(model), Digest},
       {"accumulate", usesBatchStatistics(model) ? text(trainer.accumulation.value_or(1)) : ""},
       {"samples", text(training.sampleCount())},
       {"data", digestOf(training), Digest},
       {"val", validation != nullptr ? digestOf(*validation) : "", Digest}});
  return settings;
}

}  // namespace abele::train
