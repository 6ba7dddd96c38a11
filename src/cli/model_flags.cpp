#include "cli/model_flags.hpp"

namespace abele::cli {
namespace {

void addOptimizerFlags(Command& command, TrainerOptions& options) {
  using enum OptimizerKind;
  command.add(
      "Optimizer",
      {{"--optimizer", oneOf(options.optimizer, {{"sgd", Sgd}, {"adam", Adam}, {"adamw", AdamW}}),
        "sgd, adam or adamw, as in PyTorch [adam]", "NAME"},
       {"--lr", &options.learningRate, "Learning rate [0.001]"},
       {"--momentum", &options.momentum, "For sgd only [0]"},
       {"--weight-decay", &options.weightDecay, "[0.01 for adamw, and else 0]"},
       {"--clip-norm", &options.clipNorm, "Scale the gradients down to at most this norm"}});
}

void addScalingFlags(Command& command, TrainerOptions& options) {
  command.add(
      "Memory and speed",
      {{"--accumulate", &options.accumulation,
        "Run a batch as this many micro-batches, in less\nmemory [1, or enough for the pipeline]"},
       {"--pipeline", &options.pipelineStages, "Split the model into stages that run at once [1]"},
       {"--replicas", &options.replicas, "Share a batch among copies that run at once [1]"},
       {"--recompute", &options.recompute, "Compute activations again, and keep few of them"},
       {"--precision",
        oneOf(options.precision,
              {{"f32", DataType::FLOAT}, {"f16", DataType::FLOAT16}, {"bf16", DataType::BFLOAT16}}),
        "f32, f16 or bf16; weights stay float [f32]", "NAME"}});
}

}  // namespace

void addModelFlags(Command& command, ModelArguments& arguments) {
  TrainerOptions& options = arguments.options;
  command.add("Options",
              {{"model", &arguments.model, "The ONNX model", "FILE", true},
               {"--data", &arguments.data,
                "Arrays (.npz, .npy, .safetensors, IDX), a table\n"
                "(.csv, .tsv), or a folder of pictures for each class",
                "PATH", true},
               {"--batch", &options.batchSize, "Samples in a step [64, or the model's fixed size]"},
               {"--threads", &options.threads, "Threads to use [one for each core]"}});
  addDataFlags(command, arguments.dataOptions);
}

void addLossFlags(Command& command, TrainerOptions& options) {
  command.add(
      "Loss",
      {{"--loss", &options.loss,
        "cross-entropy, binary-cross-entropy, mse, l1, or the\n"
        "name of a scalar in the model\n[the one it was trained with, or cross-entropy]",
        "NAME"},
       {"--select", &options.output,
        "The output to compare with the labels, if the\nmodel has several", "NAME"},
       {"--class-axis", &options.classAxis,
        "The output's axis of classes, if shapes leave it open"},
       {"--label-smoothing", &options.labelSmoothing,
        "The part of a label to spread over all classes [0]"},
       {"--ignore-index", &options.ignoreIndex, "The label that counts for nothing [-100]"}});
}

void addWeightFlags(Command& command, TrainerOptions& options) {
  command.add(
      "What to train",
      {{"--train", &options.train,
        "Train only the weights that match, by their name or\na node's, as in 'fc.*'; may be "
        "repeated",
        "PATTERN"},
       {"--freeze", &options.freeze, "Leave the weights that match; may be repeated", "PATTERN"},
       {"--untie", &options.untie, "Give each user of a shared weight its own copy", "PATTERN"},
       {"--train-constants", &options.trainConstants, "Train the weights in Constant nodes too"},
       {"--classes", &options.classes, "Give the model a new head, for this many classes"},
       {"--lora", &options.loraRank,
        "Train low-rank adapters in place of the weights,\nand merge them on saving", "RANK"},
       {"--lora-alpha", &options.loraAlpha, "Scale the adapters by this over the rank [the rank]"},
       {"--lora-weights", &options.loraWeights,
        "The matrices to adapt; may be repeated\n[all but heads and embeddings]", "PATTERN"}});
}

void addTrainingStepFlags(Command& command, TrainerOptions& options) {
  addLossFlags(command, options);
  addWeightFlags(command, options);
  addOptimizerFlags(command, options);
  addScalingFlags(command, options);
}

}  // namespace abele::cli
