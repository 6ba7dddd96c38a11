#include <memory>

#include "cli/common.hpp"
#include "core/error.hpp"

namespace abele::cli {
namespace {

struct Arguments : ModelArguments {
  std::string out;
  std::vector<std::string> outputs;
};

void run(const Arguments& arguments) {
  Trainer trainer(OnnxModel::load(arguments.model), arguments.options);
  checkOutput("--out", arguments.out, {arguments.model, arguments.data});
  const Arrays outputs = trainer.predict(Dataset::load(arguments.data), arguments.outputs);
  ignoreInterrupts();
  saveNpz(arguments.out, outputs);
  for (const auto& [name, array] : outputs) {
    fmt::print("{}  {} {}\n", name, array.type(), array.shape());
  }
  fmt::print("wrote {}\n", arguments.out);
}

}  // namespace

Command runCommand() {
  const auto arguments = std::make_shared<Arguments>();
  Command command{"run", "Run a model on data, and save its outputs",
                  [arguments] { run(*arguments); }};
  addModelFlags(command, *arguments);
  command.add("Options",
              {{"--out", &arguments->out, "Where to write the outputs, as an .npz", "FILE", true},
               {"--select", &arguments->outputs,
                "A tensor to compute; may be repeated [all outputs]", "NAME"}});
  return command;
}

}  // namespace abele::cli
