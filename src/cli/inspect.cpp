#include <fmt/ranges.h>

#include <algorithm>
#include <memory>

#include "abele/inspection.hpp"
#include "cli/model_arguments.hpp"
#include "cli/output.hpp"
#include "core/error.hpp"
#include "core/wording.hpp"
#include "graph/onnx/names.hpp"
#include "train/weights/choice.hpp"

namespace abele::cli {
namespace {

using Row = std::vector<std::string>;

void printTable(const std::string& heading, const std::vector<Row>& rows) {
  if (rows.empty()) return;
  say("\n{}\n", heading);
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) line += fmt::format("  {:{}}", row[i], widths[i]);
    say("{}\n", printable(line.substr(0, line.find_last_not_of(' ') + 1)));
  }
}

std::string typeName(DataType type) {
  return type == DataType::UNDEFINED ? "?" : std::string(toString(type));
}

void printValues(const std::string& heading, const std::vector<OnnxValue>& values) {
  std::vector<Row> rows;
  rows.reserve(values.size());
  for (const auto& [name, type, shape, rest] : values) {
    rows.push_back({name, typeName(type), shape ? toString(*shape) : ""});
  }
  printTable(heading, rows);
}

void printWeights(const std::vector<WeightInfo>& weights, bool trained) {
  std::vector<Row> rows;
  std::int64_t numbers = 0;
  for (const WeightInfo& weight : weights) {
    if (weight.trained != trained) continue;
    numbers += elementCount(weight.shape);
    const bool namesUser =
        !weight.users.empty() && (trained || weight.reason == train::frozenReason);
    rows.push_back({weight.name, typeName(weight.type), fmt::format("{}", weight.shape),
                    weight.reason, namesUser ? "in " + weight.users.front() : "",
                    "by " + weight.evidence,
                    weight.aliases.empty() ? "" : "also " + weight.aliases.front()});
    if (trained) rows.back().erase(rows.back().begin() + 3);
  }
  if (trained && rows.empty()) say("\nNothing would be trained\n");
  printTable(fmt::format("{}: {}, {}", trained ? "Trained" : "Not trained",
                         counted(std::ssize(rows), "tensor"), counted(numbers, "number")),
             rows);
}

void printTies(const std::vector<WeightInfo>& weights) {
  std::vector<Row> rows;
  for (const WeightInfo& weight : weights) {
    if (!weight.tied) continue;
    const std::string aliases = fmt::format("; also named {}", fmt::join(weight.aliases, ", "));
    rows.push_back({weight.name, fmt::format("shared by {}{}", fmt::join(weight.users, ", "),
                                             weight.aliases.empty() ? "" : aliases)});
  }
  printTable("Tied: these stay equal in training, unless --untie names them", rows);
}

void printDoubtsAndLosses(const Inspection& inspection) {
  std::vector<Row> rows;
  for (const WeightInfo& weight : inspection.weights) {
    if (!weight.doubt.empty()) rows.push_back({weight.name, weight.doubt});
  }
  printTable("The file cannot tell", rows);

  rows.clear();
  for (const std::string& sentence : inspection.losses) rows.push_back({sentence});
  printTable("Lost in exporting", rows);
}

void printOperators(const Inspection& inspection) {
  std::vector<Row> rows;
  std::int64_t nodes = 0;
  for (const auto& [type, count] : inspection.operators) {
    rows.push_back({type, std::to_string(count)});
    nodes += count;
  }
  printTable("Operators: " + counted(nodes, "node"), rows);

  rows.clear();
  for (const auto& [name, type, domain, reason] : inspection.unsupported) {
    rows.push_back({name, domain.empty() ? type : fmt::format("{}.{}", domain, type), reason});
  }
  if (rows.empty()) say("\nAbele has all these operators\n");
  printTable("Unsupported: " + counted(std::ssize(rows), "node"), rows);
}

void print(const Inspection& inspection) {
  std::vector<std::string> opsets;
  opsets.reserve(inspection.opsets.size());
  for (const auto& [domain, version] : inspection.opsets) {
    opsets.push_back(fmt::format("{} {}", domain.empty() ? "ai.onnx" : printable(domain), version));
  }
  say("Opsets: {}\n", fmt::join(opsets, ", "));
  printValues("Inputs", inspection.inputs);
  printValues("Outputs", inspection.outputs);
  printWeights(inspection.weights, true);
  printWeights(inspection.weights, false);
  printTies(inspection.weights);
  printDoubtsAndLosses(inspection);
  printOperators(inspection);
}

}  // namespace

Command inspectCommand() {
  const auto arguments = std::make_shared<ModelArguments>();
  Command command{"inspect", "List a model's inputs, weights and operators, and what would train",
                  [arguments] {
                    print(inspect(OnnxModel::load(arguments->model), arguments->options.trainer));
                  }};
  command.add("Options", {{"model", &arguments->model, "The ONNX model", "FILE", true}});
  command.add(arguments->options, {OptionTopic::Weights, OptionTopic::Head});
  return command;
}

}  // namespace abele::cli
