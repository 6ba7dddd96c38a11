#include <memory>

#include "cli/model_arguments.hpp"
#include "cli/output.hpp"
#include "cli/output_files.hpp"
#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/file.hpp"
#include "data/files_read.hpp"
#include "graph/onnx/saving.hpp"

namespace abele::cli {
namespace {

struct RunArguments : ModelArguments {
  std::string out;
  std::vector<std::string> outputs;
};

void saveArrays(Trainer& trainer, const Dataset& data, const RunArguments& arguments) {
  const Arrays outputs = trainer.predict(data, arguments.outputs);
  ignoreInterrupts();
  saveNpz(arguments.out, outputs);
  for (const auto& [name, array] : outputs) {
    say("{}  {} {}\n", printable(name), array.type(), array.shape());
  }
}

void saveTable(Trainer& trainer, const Dataset& data, const RunArguments& arguments) {
  const std::vector<std::string>& outputs = arguments.outputs;
  require(outputs.size() <= 1, "a table shows one output, and {} are selected", outputs.size());
  trainer.savePredictions(data, arguments.out, outputs.empty() ? "" : outputs.front());
}

void run(const RunArguments& arguments) {
  const OnnxModel model = OnnxModel::load(arguments.model);
  Trainer trainer(model, arguments.options.trainer);
  const Dataset data = arguments.loadData(data::Purpose::Prediction);
  UsedFiles used = filesOf(model);
  data::addFilesOf(data, used);
  checkOutput(used, "--out", arguments.out);
  const std::string format = data::extensionOf(arguments.out);
  require(format == ".npz" || format == ".csv" || format.empty(),
          "--out must be an .npz or a .csv file, and is '{}'", arguments.out);
  (format == ".csv" ? saveTable : saveArrays)(trainer, data, arguments);
  say("wrote {}\n", arguments.out);
}

}  // namespace

Command runCommand() {
  const auto arguments = std::make_shared<RunArguments>();
  Command command{"run", "Run a model on data, and save its outputs",
                  [arguments] { run(*arguments); }};
  command.writesResult = true;
  arguments->addTo(command);
  command.add("Options",
              {{"--out", &arguments->out,
                "An .npz for the outputs, or a .csv for the\npredictions by name", "FILE", true},
               {"--select", &arguments->outputs,
                "A tensor to compute; may be repeated [all outputs]", "NAME"}});
  return command;
}

}  // namespace abele::cli
