#include "program/print.hpp"

#include <array>
#include <iterator>

#include "core/error.hpp"

namespace abele::program {
namespace {

std::string describe(const std::vector<Region>& regions) {
  std::vector<std::string> texts;
  for (const Region& region : regions) {
    std::string& text = texts.emplace_back(fmt::format("v{}", region.variable));
    if (region.offset != 0) text += fmt::format("+{}", region.offset);
    text += fmt::format("{}", region.shape);
    if (!region.isDense()) text += fmt::format(":{}", region.strides);
  }
  return fmt::format("{}", fmt::join(texts, ", "));
}

std::string describe(const Map& map) {
  std::vector<std::string_view> operations;
  for (const Expression::Node& node : map.expression.nodes()) {
    if (arity(node.opcode) > 0) operations.push_back(toString(node.opcode));
  }
  return fmt::format(" {{{}}}", fmt::join(operations, " "));
}

void print(const Sequence& sequence, int indent, std::string& text) {
  for (const Step& step : sequence) {
    const std::string rows = step.live ? fmt::format(" on up to {} rows", step.live->bound) : "";
    fmt::format_to(std::back_inserter(text), "{:{}}{}{}{} ({}) -> ({})  # {}\n", "", indent,
                   kindOf(step), step.as<Map>() != nullptr ? describe(*step.as<Map>()) : "", rows,
                   describe(step.inputs), describe(step.outputs), step.name);
    for (const Sequence& body : step.bodies) {
      fmt::format_to(std::back_inserter(text), "{:{}}body:\n", "", indent + 2);
      print(body, indent + 4, text);
    }
  }
}

}  // namespace

std::string_view kindOf(const Step& step) {
  constexpr auto names = std::to_array<std::string_view>(
      {"Map", "MatMul", "Conv", "Pool", "Gather", "Scatter", "Sort", "Scan", "SetFloatBehaviour",
       "Trap", "Vertices", "Collective", "HostCall", "Discard", "Repeat", "While", "Switch",
       "Parallel", "Parts"});
  static_assert(names.size() == std::variant_size_v<Operation>);
  if (isCopy(step)) return "Copy";
  if (step.as<Map>() != nullptr && step.as<Map>()->reduces()) return "Reduce";
  return names[step.operation.index()];
}

std::string toString(const Module& module) {
  std::string text;
  for (std::size_t i = 0; i < module.programs.size(); ++i) {
    text += fmt::format("program {}:\n", i);
    print(module.programs[i], 2, text);
  }
  return text;
}

}  // namespace abele::program
