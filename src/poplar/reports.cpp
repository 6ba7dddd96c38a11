#include "poplar/reports.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <ostream>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "program/cost.hpp"
#include "program/print.hpp"
#include "program/vertex_set.hpp"
#include "runtime/timings.hpp"

namespace abele {
namespace {

using runtime::Timings;
using Space = compiler::Placement::Space;

/// A JSON string, whatever bytes the name holds. It also keeps a name on its line of a table.
std::string quote(const std::string& name) {
  return nlohmann::json(name).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

double microseconds(Timings::Duration duration) {
  return std::chrono::duration<double, std::micro>(duration).count();
}

std::string_view homeOf(const program::Variable& variable, Space space) {
  if (space == Space::Persistent) return "persistent";
  if (space == Space::Arena) return "temporary";
  return variable.kind == program::Variable::Kind::Constant ? "constant" : "external";
}

std::string signatureOf(const program::Step& step) {
  const auto shapesOf = [](const std::vector<program::Region>& regions) {
    std::vector<Shape> shapes;
    shapes.reserve(regions.size());
    for (const program::Region& region : regions) shapes.push_back(region.shape);
    return fmt::format("{}", fmt::join(shapes, " "));
  };
  if (const auto* vertices = step.as<program::Vertices>())
    return fmt::format("[{}]", vertices->set->vertices.size());
  // A fused Map's operands are many and alike.
  const auto* map = step.as<program::Map>();
  return map != nullptr ? fmt::format("[{}]", map->size())
                        : shapesOf(step.inputs) + " -> " + shapesOf(step.outputs);
}

struct Row {
  std::int64_t runs = 0;
  Timings::Duration time{};
};

/// Adds up the steps that get the same label. Control steps are left out: their bodies count.
void printTable(std::ostream& stream, const Timings& timings, std::string_view heading,
                const std::function<std::string(const program::Step&)>& labelOf) {
  std::map<std::string, Row> byLabel;
  Timings::Duration total{};
  for (const Timings::Entry& entry : timings.entries()) {
    if (entry.total.count() == 0 || !entry.step->bodies.empty()) continue;
    Row& row = byLabel[labelOf(*entry.step)];
    row.runs += entry.runs;
    row.time += entry.total;
    total += entry.total;
  }
  std::vector<std::pair<std::string, Row>> rows(byLabel.begin(), byLabel.end());
  std::ranges::sort(rows, std::greater(), [](const auto& row) { return row.second.time; });
  stream << fmt::format("\n{:>12} {:>6} {:>10} {:>12}  {}\n", "total ms", "%", "runs", "us a run",
                        heading);
  for (const auto& [label, row] : rows) {
    const double time = microseconds(row.time);
    stream << fmt::format("{:12.3f} {:6.1f} {:10} {:12.1f}  {}\n", time / 1000,
                          100 * time / microseconds(total), row.runs,
                          time / static_cast<double>(row.runs), label);
  }
}

}  // namespace

void printMemory(std::ostream& stream, const compiler::CompiledModule& compiled, bool byVariable) {
  const program::Module& module = compiled.module;
  const compiler::MemoryLayout& memory = compiled.memory;
  stream << fmt::format(
      "Memory: {} bytes that persist, and {} that temporaries share{}\n", memory.persistentBytes,
      memory.arenaBytes,
      module.replicas > 1 ? fmt::format(", in each of {} replicas", module.replicas) : "");
  if (!byVariable) return;
  Axes ids = axisRange(0, std::ssize(module.variables));
  std::erase_if(ids, [&](std::int64_t id) { return memory.placements[id].space == Space::None; });
  std::ranges::sort(ids, std::greater(),
                    [&](std::int64_t id) { return module.variables[id].byteSize(); });
  stream << fmt::format("\n{:>14} {:10} {}\n", "bytes", "storage", "variable");
  for (const std::int64_t id : ids) {
    const program::Variable& variable = module.variables[id];
    stream << fmt::format("{:14} {:10} {}\n", variable.byteSize(),
                          homeOf(variable, memory.placements[id].space), quote(variable.name));
  }
  stream << '\n';
}

void printTimes(std::ostream& stream, const Timings& timings) {
  printTable(stream, timings, "kind",
             [](const program::Step& step) { return std::string(kindOf(step)); });
  printTable(stream, timings, "step", [](const program::Step& step) {
    return fmt::format("{} {} {}", kindOf(step), quote(step.name), signatureOf(step));
  });
}

std::vector<Profile::Step> profileSteps(const runtime::Executor& executor, std::int64_t runs) {
  std::map<const program::Step*, Row> measured;
  for (const Timings::Entry& entry : executor.timings()->entries()) {
    measured[entry.step].runs += entry.runs;
    measured[entry.step].time += entry.total;
  }
  std::vector<Profile::Step> steps;
  auto liveBytes = executor.compiled().memory.liveBytes.begin();
  for (const program::Sequence& sequence : executor.compiled().module.programs) {
    forEachStep(sequence, [&](const program::Step& step) {
      const std::int64_t live = *liveBytes++;
      const Row& row = measured[&step];
      if (row.runs == 0 || !step.bodies.empty()) return;
      const double times = static_cast<double>(row.runs) / static_cast<double>(runs);
      steps.push_back({.kind = std::string(kindOf(step)),
                       .nodes = step.name,
                       .shapes = signatureOf(step),
                       .runs = times,
                       .seconds = microseconds(row.time) / 1e6 / static_cast<double>(runs),
                       .operations = times * operationsOf(step),
                       .bytes = times * bytesOf(step),
                       .liveBytes = live});
    });
  }
  return steps;
}

void writeTrace(std::ostream& stream, const Timings& timings) {
  std::string_view separator;
  const auto writeEvent = [&](const std::string& fields) {
    stream << std::exchange(separator, ",") << "\n{" << fields << '}';
  };
  stream << R"({"displayTimeUnit": "ms", "traceEvents": [)";
  std::set<int> named;
  for (const Timings::Entry& entry : timings.entries()) {
    // Viewers take process 0 for the kernel, and want no thread number in two processes.
    const int process = 1000 * (entry.replica + 1);
    if (named.insert(process).second) {
      writeEvent(fmt::format(
          R"("name": "process_name", "ph": "M", "pid": {}, "args": {{"name": "Replica {}"}})",
          process, entry.replica));
    }
    const std::string kind(kindOf(*entry.step));
    const std::string name = quote(entry.step->name.empty() ? kind : entry.step->name);
    for (const Timings::Span& span : entry.spans) {
      writeEvent(fmt::format(
          R"("name": {}, "cat": "{}", "ph": "X", "pid": {}, "tid": {}, "ts": {:.3f}, "dur": {:.3f})",
          name, kind, process, process + entry.track, microseconds(span.start),
          microseconds(span.length)));
    }
  }
  stream << "\n]}\n";
}

}  // namespace abele
