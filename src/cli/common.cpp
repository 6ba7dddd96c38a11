#include "cli/common.hpp"

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "core/error.hpp"
#include "core/files.hpp"

namespace abele::cli {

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

std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text;
}

void checkOutput(const std::string& flag, const std::string& path,
                 const std::vector<std::string>& mustSurvive) {
  for (const std::string& input : mustSurvive) {
    std::error_code missing;
    require(!std::filesystem::equivalent(path, input, missing),
            "{} would overwrite '{}', which is an input", flag, input);
  }
  requireWritable(path);
}

void ignoreInterrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_IGN);
}

}  // namespace abele::cli
