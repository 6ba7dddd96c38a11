#include "train/options/table.hpp"

#include <algorithm>
#include <set>

#include "core/byte_size.hpp"
#include "core/error.hpp"
#include "train/options/figure_kinds.hpp"
#include "train/options/loss_fields.hpp"

namespace abele::train {
namespace {

struct Section {
  OptionTopic topic;
  std::string heading;
  std::vector<Option> options;
};

/// As checkpoints store a value: empty if it is unset, false or 0.
template <class Value>
std::string storedText(Value* field) {
  if constexpr (requires { field->has_value(); }) {
    return *field ? fmt::to_string(**field) : "";
  } else if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>) {
    return *field == Value() ? "" : fmt::to_string(*field);
  } else if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
    return fmt::to_string(fmt::join(std::set(field->begin(), field->end()), " "));
  } else {
    return fmt::to_string(fmt::join(*field, ","));
  }
}

std::string storedText(const ParsedField& field) { return field.text; }
std::string storedText(double number) { return storedText(&number); }

template <class Value>
ParsedField oneOf(Value& field, std::vector<std::string> words, std::vector<Value> values) {
  const auto parse = [=, &field](const std::string& word) {
    const auto found = std::ranges::find(words, word);
    require(found != words.end(), "'{}' is not one of {}", word, fmt::join(words, ", "));
    field = values[found - words.begin()];
  };
  const std::size_t now = std::ranges::find(values, field) - values.begin();
  return {parse, now < words.size() ? words[now] : "", words};
}

ParsedField monitorField(Monitor& field) {
  std::vector<std::string> words;
  std::vector<Monitor> values;
  for (const FigureKind& kind : figureKinds()) {
    for (std::string& word : kind.spellings()) {
      words.push_back(std::move(word));
      values.push_back(kind.monitor);
    }
  }
  return oneOf(field, words, values);
}

ParsedField byteSize(std::optional<std::int64_t>& field) {
  return {[&field](const std::string& size) { field = parseByteSize(size); }, storedText(&field)};
}

/// Checkpoints hold the names and the values of what is stored, so those never change. Of the
/// options of one role that differ from a checkpoint's, the first here gets the blame.
std::vector<Section> sectionsOf(AllOptions& values) {
  using enum OptionTopic;
  using enum OptionRole;
  using enum OptimizerKind;
  using enum Schedule;
  using enum DataType;
  using enum DateOrder;
  auto& [trainer, run, data, model] = values;
  // clang-format off
  return {
    {New, "Options", {
      {"input", &model.input, Free,
       "The shape of a sample, such as 20 or 3x32x32\n[the data's]", "SHAPE"},
      {"outputs", &model.outputs, Free, "Classes, or quantities to predict [the data's]"},
      {"hidden", &model.hidden, Free, "Widths of the hidden dense layers", "LIST"},
      {"channels", &model.channels, Free, "For convnet: those of each convolution [32,64]", "LIST"},
      {"seed", &model.seed, Free, "For the weights [0]"},
      {"loss", &model.loss, Free, "What it will be trained with", "NAME"}}},
    {Batches, "Options", {
      {"batch", &trainer.batchSize, Derived, "Samples in a step [64, or the model's fixed size]"},
      {"sample-axis", &trainer.sampleAxes, Free,
       "An input's axis of samples, as in state=1 or\nmemory=none; may be repeated [the model's]",
       "NAME=AXIS"},
      {"threads", &trainer.threads, Free, "Threads to use [one for each core]"}}},
    {Data, "Options", {
      {"labels", &data.labels, Free,
       "An .npy or IDX file of labels, if the data has none", "FILE"}}},
    {Data, "Tables", {
      {"target", &data.targets, Free,
       "The column to predict; may be repeated [the model's]", "COLUMN"},
      {"ignore", &data.ignore, Free, "A column to leave out; may be repeated", "COLUMN"},
      {"keep", &data.keep, Free,
       "A column to use though it looks like an id; may be repeated", "COLUMN"},
      {"categorical", &data.categorical, Free,
       "A column whose numbers are names; may be repeated", "COLUMN"},
      {"raw-numbers", &data.rawNumbers, Free, "Do not standardise columns of numbers"},
      {"decimal", oneOf(data.decimalMark, {".", ","}, {'.', ','}), Free,
       "The decimal mark, . or , [as the numbers show]", "MARK"},
      {"date-order", oneOf(data.dateOrder, {"dmy", "mdy"}, {DayFirst, MonthFirst}), Free,
       "In 1/2/2024: dmy or mdy [as the dates show]", "ORDER"},
      {"header", oneOf(data.header, {"no", "yes"}, {false, true}), Free,
       "Whether the first row names the columns: yes or no\n[as the cells show]", "WORD"},
      {"encoding", &data.encoding, Free, "Such as windows-1252 [UTF-8]", "NAME"}}},
    {Data, "Pictures", {
      {"image-size", &data.imageSize, Free, "One side, or height x width [the model's]", "SIZE"},
      {"resize", &data.resize, Free,
       "Scale to cover this, then cut out the centre\n[the image size]", "SIZE"},
      {"interpolation", oneOf(data.interpolation, {"bilinear", "bicubic"},
                              {Interpolation::Bilinear, Interpolation::Bicubic}), Free,
       "bilinear or bicubic, as in Pillow\n[the model's, or bilinear]", "NAME"},
      {"mean", &data.mean, Free,
       "Of pixels from 0 to 1; one, or one for each channel\n"
       "[ImageNet's for colour, 0 for grey]", "LIST"},
      {"std", &data.deviation, Free, "[ImageNet's for colour, 1 for grey]", "LIST"}}},
    {Loss, "Loss", {
      {"loss", lossField(trainer), Fixed,
       "cross-entropy, binary-cross-entropy, mse, l1, huber,\na scalar in the model, or for each "
       "of several\noutputs OUTPUT=KIND[:WEIGHT][@LABELS]\n"
       "[the one it was trained with, or cross-entropy]", "NAME"},
      {"select", &trainer.output, Fixed,
       "The output to compare with the labels, if the\nmodel has several", "NAME"},
      {"class-axis", &trainer.classAxis, Fixed,
       "The output's axis of classes, if shapes leave it open"},
      {"label-smoothing", &trainer.labelSmoothing, Fixed,
       "The part of a label to spread over all classes [0]"},
      {"ignore-index", &trainer.ignoreIndex, Fixed, "The label that counts for nothing [-100]"},
      {"class-weights", classWeightsField(trainer), Fixed,
       "balanced, or a weight for each class, as in 1,2.5", "LIST"},
      {"huber-delta", &trainer.huberDelta, Fixed, "The error at which huber turns linear [1]", "",
       trainer.huberDelta == defaults::huberDelta ? "" : storedText(&trainer.huberDelta)}}},
    {Weights, "What to train", {
      {"train", &trainer.train, Fixed,
       "Train only the weights that match, by their name or\n"
       "a node's, as in 'fc.*'; may be repeated", "PATTERN"},
      {"freeze", &trainer.freeze, Fixed,
       "Leave the weights that match; may be repeated", "PATTERN"},
      {"untie", &trainer.untie, Fixed, "Give each user of a shared weight its own copy", "PATTERN"},
      {"train-constants", &trainer.trainConstants, Fixed,
       "Train the weights in Constant nodes too"},
      {"classes", &trainer.classes, Fixed, "Give the model a new head, for this many classes"},
      {"lora", &trainer.loraRank, Fixed,
       "Train low-rank adapters in place of the weights,\nand merge them on saving", "RANK"},
      {"lora-alpha", &trainer.loraAlpha, Fixed,
       "Scale the adapters by this over the rank [the rank]", "",
       storedText(trainer.loraAlpha.value_or(trainer.loraRank.value_or(0)))},
      {"lora-weights", &trainer.loraWeights, Fixed,
       "The matrices to adapt; may be repeated\n[all but heads and embeddings]", "PATTERN"}}},
    {Head, "What to train", {
      {"select", &trainer.output, Free, "The output whose head --classes replaces", "NAME"}}},
    {Update, "Optimizer", {
      {"optimizer", oneOf(trainer.optimizer, {"sgd", "adam", "adamw"}, {Sgd, Adam, AdamW}), Fixed,
       "sgd, adam or adamw, as in PyTorch", "NAME"},
      {"lr", &trainer.learningRate, Adjustable, "Learning rate"},
      {"momentum", &trainer.momentum, Fixed, "For sgd only [0]", "",
       storedText(trainer.momentum.value_or(0))},
      {"betas", &trainer.betas, Fixed, "For adam and adamw [0.9,0.999]", "LIST",
       std::ranges::equal(trainer.betas, defaults::betas) ? "" : storedText(&trainer.betas)},
      {"eps", &trainer.eps, Fixed, "For adam and adamw [1e-8]", "",
       trainer.eps == defaults::eps ? "" : storedText(&trainer.eps)},
      {"weight-decay", &trainer.weightDecay, Adjustable, "[0.01 for adamw, and else 0]", "",
       storedText(trainer.weightDecay.value_or(defaults::weightDecay(trainer.optimizer)))},
      {"clip-norm", &trainer.clipNorm, Adjustable,
       "Scale the gradients down to at most this norm"}}},
    {Augmentation, "Pictures", {
      {"flip", &data.flip, Fixed, "Mirror half of the pictures in training"},
      {"crop", &data.crop, Fixed, "Train on a random part of each picture"}}},
    {Training, "Options", {
      {"seed", &trainer.seed, Fixed, "For shuffling and dropout [0]"}}},
    {Update, "Memory and speed", {
      {"accumulate", &trainer.accumulation, Agreed,
       "Run a batch as this many micro-batches, in less\nmemory [1, or enough for the pipeline]",
       "", storedText(trainer.accumulation.value_or(1))},
      {"pipeline", &trainer.pipelineStages, Agreed, "Split the model into stages that run at once"},
      {"replicas", &trainer.replicas, Agreed, "Share a batch among copies that run at once"},
      {"recompute", &trainer.recompute, Agreed, "Compute activations again, and keep few of them"},
      {"precision", oneOf(trainer.precision, {"f32", "f16", "bf16"}, {FLOAT, FLOAT16, BFLOAT16}),
       Fixed, "f32, f16 or bf16; weights stay float", "NAME"}}},
    {Training, "Memory and speed", {
      {"memory-budget", byteSize(trainer.memoryBudget), Free,
       "Choose micro-batches and recomputation to stay\nwithin this, such as 800M or 2G", "SIZE"}}},
    {Run, "Schedule", {
      {"schedule", oneOf(run.schedule, {"constant", "cosine", "step"}, {Constant, Cosine, Step}),
       Adjustable, "constant, cosine or step", "NAME"},
      {"warmup", &run.warmupSteps, Adjustable,
       "Raise the learning rate over the first steps [0]", "STEPS"},
      {"min-lr", &run.minLearningRate, Adjustable, "Where cosine ends [0]", "",
       storedText(run.minLearningRate.value_or(0))},
      {"decay-every", &run.decayEvery, Adjustable,
       "How often step lowers the learning rate", "EPOCHS"},
      {"decay-factor", &run.decayFactor, Adjustable, "What step multiplies it by [0.1]", "",
       run.schedule == Step ? storedText(run.decayFactor.value_or(defaults::decayFactor)) : ""}}},
    {Run, "Options", {
      {"out", &run.out, Agreed,
       "Where to write the trained model; until then a\ncheckpoint is kept beside it", "FILE",
       run.out.empty() ? "" : "a file"},
      // With another schedule, a longer run starts as a shorter one does.
      {"epochs", &run.epochs, Adjustable, "Passes over the data", "",
       run.schedule == Cosine ? storedText(&run.epochs) : ""}}},
    {Run, "Stopping early", {
      {"val-every", &run.validateEvery, Fixed, "Validate within an epoch too", "STEPS"},
      {"patience", &run.patience, Adjustable,
       "Stop after so many validations that are no better", "N"},
      {"keep-best", &run.keepBest, Fixed, "Save the weights of the best validation"},
      {"monitor", monitorField(run.monitor), Fixed,
       "What makes a validation best: loss, accuracy,\nmacro-precision, macro-recall, macro-f1, auc,\n"
       "mae, rmse or r2", "NAME"},
      {"monitor-class", &run.monitorClass, Fixed,
       "Take that figure of one class or quantity", "NAME"}}},
    {Run, "Checkpoints and reports", {
      {"checkpoint", &run.checkpoint, Agreed,
       "A checkpoint that stays, and is also written\nafter each epoch", "FILE",
       run.checkpoint.empty() ? "" : "a file"},
      {"checkpoint-minutes", &run.checkpointMinutes, Free, 
       "The longest time between checkpoints [5]"},
      {"resume", &run.resume, Agreed, "Go on from the checkpoint, if there is one"},
      {"allow-changes", &run.allowChanges, Free,
       "Resume with another learning rate, schedule,\nweight decay, clipping or patience"},
      {"log", &run.log, Free, "Write a line of JSON for each step and epoch", "FILE"}}},
  };
  // clang-format on
}

}  // namespace

std::vector<Option> optionsOf(AllOptions& values, const std::vector<OptionTopic>& topics) {
  std::vector<Option> chosen;
  for (auto& [topic, heading, options] : sectionsOf(values)) {
    if (!topics.empty() && std::ranges::count(topics, topic) == 0) continue;
    for (Option& option : options) {
      const std::string text =
          std::visit([](const auto& field) { return storedText(field); }, option.field);
      if (!text.empty()) option.help += " [" + text + "]";
      option.stored = option.stored.value_or(text);
      chosen.emplace_back(std::move(option)).heading = heading;
    }
  }
  return chosen;
}

ParsedField modelKindField(ModelKind& kind) {
  return oneOf(kind, {"mlp", "convnet"}, {ModelKind::Mlp, ModelKind::ConvNet});
}

}  // namespace abele::train
