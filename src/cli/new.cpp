#include <memory>

#include "abele/new_model.hpp"
#include "cli/data_flags.hpp"
#include "cli/output_files.hpp"
#include "core/error.hpp"
#include "core/wording.hpp"
#include "train/model_edits.hpp"

namespace abele::cli {
namespace {

struct NewArguments {
  ModelKind kind = ModelKind::Mlp;
  NewModelOptions options;
  std::string data;
  DataOptions dataOptions;
  std::string out;
};

std::string describe(const OnnxValue& value) {
  return printable(value.name) + " " + toString(*value.shape);
}

void make(const NewArguments& arguments) {
  checkOutput("--out", arguments.out, {arguments.data, arguments.dataOptions.labels});
  std::optional<Dataset> data;
  if (!arguments.data.empty()) data = Dataset::load(arguments.data, arguments.dataOptions);
  require(
      data || (arguments.dataOptions.targets.empty() && arguments.dataOptions.imageSize.empty()),
      "--target and --image-size need --data");
  const OnnxModel model = newModel(arguments.kind, arguments.options, data);
  ignoreInterrupts();
  model.save(arguments.out);
  std::int64_t weights = 0;
  for (const OnnxInitializer& each : model.graph.initializers) weights += each.value.size();
  fmt::print("{} -> {}  {} weights\nwrote {}\n", describe(model.graph.inputs.front()),
             describe(model.graph.outputs.front()), weights, arguments.out);
}

}  // namespace

Command newCommand() {
  const auto arguments = std::make_shared<NewArguments>();
  Command command{"new", "Write an untrained MLP or convolutional net",
                  [arguments] { make(*arguments); }};
  NewModelOptions& options = arguments->options;
  command.add(
      "Options",
      {{"kind", oneOf(arguments->kind, {{"mlp", ModelKind::Mlp}, {"convnet", ModelKind::ConvNet}}),
        "mlp or convnet", "NAME", true},
       {"--out", &arguments->out, "Where to write the model", "FILE", true},
       {"--input", listOf(options.input),
        "The shape of a sample, such as 20 or 3x32x32\n[the data's]", "SHAPE"},
       {"--outputs", &options.outputs, "Classes, or quantities to predict [the data's]"},
       {"--hidden", listOf(options.hidden), "Widths of the hidden dense layers [128]", "LIST"},
       {"--channels", listOf(options.channels), "For convnet: those of each convolution [32,64]",
        "LIST"},
       {"--seed", &options.seed, "For the weights [0]"},
       {"--data", &arguments->data, "Data to take the sizes from", "PATH"},
       {"--loss", &options.loss, "What it will be trained with [cross-entropy]", "NAME"}});
  addDataFlags(command, arguments->dataOptions);
  return command;
}

}  // namespace abele::cli
