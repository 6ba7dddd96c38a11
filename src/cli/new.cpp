#include <memory>

#include "abele/new_model.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/output_files.hpp"
#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/files_read.hpp"
#include "graph/onnx/names.hpp"

namespace abele::cli {
namespace {

struct NewArguments {
  ModelKind kind = ModelKind::Mlp;
  train::AllOptions options;
  std::string data;
  std::string out;
};

std::string describe(const OnnxValue& value) {
  return printable(value.name) + " " + toString(*value.shape);
}

void make(const NewArguments& arguments) {
  std::optional<Dataset> data;
  if (!arguments.data.empty()) data = Dataset::load(arguments.data, arguments.options.data);
  require(
      data || (arguments.options.data.targets.empty() && arguments.options.data.imageSize.empty()),
      "--target and --image-size need --data");
  UsedFiles used;
  if (data) data::addFilesOf(*data, used);
  checkOutput(used, "--out", arguments.out);
  const OnnxModel model = newModel(arguments.kind, arguments.options.newModel, data);
  ignoreInterrupts();
  model.save(arguments.out);
  std::int64_t weights = 0;
  for (const OnnxInitializer& each : model.graph.initializers) weights += each.value.size();
  say("{} -> {}  {} weights\nwrote {}\n", describe(model.graph.inputs.front()),
      describe(model.graph.outputs.front()), weights, arguments.out);
}

}  // namespace

Command newCommand() {
  const auto arguments = std::make_shared<NewArguments>();
  Command command{"new", "Write an untrained MLP or convolutional net",
                  [arguments] { make(*arguments); }};
  command.writesResult = true;
  command.add("Options",
              {{"kind", train::modelKindField(arguments->kind), "mlp or convnet", "NAME", true},
               {"--out", &arguments->out, "Where to write the model", "FILE", true},
               {"--data", &arguments->data, "Data to take the sizes from", "PATH"}});
  command.add(arguments->options, {OptionTopic::New, OptionTopic::Data});
  return command;
}

}  // namespace abele::cli
