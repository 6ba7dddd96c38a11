#include "abele/profile.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <span>

#include "cli/model_arguments.hpp"
#include "cli/output.hpp"
#include "core/error.hpp"
#include "core/wording.hpp"

namespace abele::cli {
namespace {

struct ProfileArguments : ModelArguments {
  bool inference = false;
  int top = 20;
};

/// Some steps together, and the time that they would take at the machine's peak.
struct ProfileRow {
  std::string label;
  double seconds = 0;
  double operations = 0;
  double bytes = 0;
  double floor = 0;

  void add(const Profile::Step& step, const MachinePeak& peak) {
    seconds += step.seconds;
    operations += step.operations;
    bytes += step.bytes;
    floor += step.operations > 0 ? step.operations / peak.operationsPerSecond()
                                 : step.bytes / peak.bytesPerSecond(step.bytes / step.runs);
  }

  std::string speed() const {
    return operations > 0 ? fmt::format("{:.0f} GFLOP/s", operations / seconds / 1e9)
                          : fmt::format("{:.1f} GB/s   ", bytes / seconds / 1e9);
  }
};

void printRows(std::string_view heading, std::vector<ProfileRow> rows, std::size_t most) {
  double total = 0;
  for (const ProfileRow& row : rows) total += row.seconds;
  std::ranges::stable_sort(rows, std::greater(), &ProfileRow::seconds);
  say("\n{:>9} {:>6} {:>13} {:>8}  {}\n", "ms", "share", "speed   ", "of peak", heading);
  for (std::size_t i = 0; i < std::min(most, rows.size()); ++i) {
    const ProfileRow& row = rows[i];
    say("{:9.3f} {:5.1f}% {:>13} {:7.0f}%  {}\n", 1e3 * row.seconds, 100 * row.seconds / total,
        row.speed(), 100 * row.floor / row.seconds, printable(row.label));
  }
  if (rows.size() > most) say("and {} more; --top 0 lists all\n", rows.size() - most);
}

void printTimes(const Profile& profile, const MachinePeak& peak, std::size_t top) {
  std::map<std::string, ProfileRow> byKind;
  std::vector<ProfileRow> steps;
  for (const Profile::Step& step : profile.steps) {
    byKind.try_emplace(step.kind, ProfileRow{step.kind}).first->second.add(step, peak);
    steps.push_back({fmt::format("{} {}: {}", step.kind, step.shapes, step.nodes)});
    steps.back().add(step, peak);
  }
  std::vector<ProfileRow> kinds;
  kinds.reserve(byKind.size());
  for (const auto& [kind, row] : byKind) kinds.push_back(row);
  printRows("kind", kinds, kinds.size());
  printRows("step", steps, top > 0 ? top : steps.size());
}

void printMemory(const MemorySummary& memory) {
  const auto line = [](std::string_view what, std::int64_t bytes) {
    say("{:9.1f}  {}\n", static_cast<double>(bytes) / (1 << 20), what);
  };
  say("\n{:>9}  memory\n", "MiB");
  line("weights", memory.weightBytes);
  line("optimizer state", memory.optimizerBytes);
  line("activations", memory.persistentBytes + memory.temporaryBytes);
  line("scratch", memory.scratchBytes);
  line("in all", memory.totalBytes());
}

void profile(const ProfileArguments& arguments) {
  require(arguments.top >= 0, "--top must not be negative, and is {}", arguments.top);
  Trainer trainer(OnnxModel::load(arguments.model), arguments.options.trainer);
  const Dataset data = arguments.loadData();
  const Profile profile =
      arguments.inference ? trainer.profilePrediction(data) : trainer.profile(data);
  const MachinePeak peak(arguments.options.trainer.threads.value_or(0));
  constexpr double cached = 1 << 20;
  constexpr double uncached = 1 << 30;
  say("one batch of {} takes {:.3f} ms, in {} steps\n",
      arguments.inference ? "inference" : "training", 1e3 * profile.seconds, profile.steps.size());
  say("peak on {}: {:.0f} GFLOP/s; copies {:.0f} GB/s in cache, {:.0f} in memory\n",
      counted(peak.threads(), "thread"), peak.operationsPerSecond() / 1e9,
      peak.bytesPerSecond(cached) / 1e9, peak.bytesPerSecond(uncached) / 1e9);
  printTimes(profile, peak, arguments.top);
  printMemory(profile.memory);
}

}  // namespace

Command profileCommand() {
  const auto arguments = std::make_shared<ProfileArguments>();
  Command command{"profile", "Show where the time and the memory of a step go",
                  [arguments] { profile(*arguments); }};
  arguments->addTo(command);
  command.add("Options",
              {{"--inference", &arguments->inference, "Profile 'abele run', and not training"},
               {"--top", &arguments->top, "How many steps to list, or 0 for all [20]"}});
  const std::size_t general = command.flags.size();
  command.add(arguments->options, {OptionTopic::Loss, OptionTopic::Weights, OptionTopic::Update});
  for (Flag& flag : std::span(command.flags).subspan(general)) flag.excludes = "--inference";
  return command;
}

}  // namespace abele::cli
