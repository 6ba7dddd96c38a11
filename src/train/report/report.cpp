#include "train/report/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

#include "train/figures/monitoring.hpp"
#include "train/options/figure_kinds.hpp"
#include "train/report/chart.hpp"

namespace abele::train {
namespace {

constexpr double absent = std::numeric_limits<double>::quiet_NaN();
constexpr std::size_t slowestCount = 10;

const Axis stepAxis{Axis::Count, figure, "step"};

std::string fact(std::string_view name, std::string_view value) {
  return fmt::format("<dt>{}</dt><dd>{}</dd>", escaped(name), escaped(value));
}

std::string tiles(const PastRuns& run) {
  const History& history = run.history;
  Metrics all = history.epochSoFar;
  for (const Progress& epoch : history.epochs) add(all, epoch.training);
  std::string html;
  const auto tile = [&](std::string_view name, const std::string& value) {
    html += fmt::format("<div>{}</div>", fact(name, value));
  };
  if (run.keptBest || !history.epochs.empty()) {
    const Progress& shown = run.keptBest ? history.best()->report : history.epochs.back();
    if (!shown.endsEpoch()) tile("Step kept", fmt::to_string(shown.step));
    tile(run.keptBest ? "Epoch kept" : "Epoch", fmt::format("{} of {}", shown.epoch, shown.epochs));
    tile("Training loss", figure(shown.training.loss));
    if (shown.validation) tile("Validation loss", figure(shown.validation->loss));
    if (const auto accuracy = shown.validation.value_or(shown.training).accuracy) {
      tile(shown.validation ? "Validation accuracy" : "Training accuracy", percentage(*accuracy));
    }
  }
  tile("Time in steps", inTime(all.seconds));
  if (all.seconds > 0) tile("Samples a second", figure(all.samples / all.seconds));
  return fmt::format("<dl class=\"tiles\">{}</dl>\n", html);
}

Series curveOf(const History& history, const std::function<double(const CurvePoint&)>& value) {
  Series series;
  for (const CurvePoint& point : history.curve) {
    series.points.push_back({static_cast<double>(point.step), value(point)});
  }
  return series;
}

std::vector<Series::Point> validationCurve(const History& history,
                                           const std::function<double(const Validation&)>& value) {
  const std::vector<Validation>& all = history.validations;
  const std::size_t stride = all.size() / History::mostPoints + 1;
  std::vector<Series::Point> points;
  for (std::size_t i = stride - 1; i < all.size(); i += stride)
    points.push_back({static_cast<double>(all[i].report.step), value(all[i])});
  return points;
}

/// The figure that is monitored, if no other card has it, and else the most telling one.
std::string validationCard(const PastRuns& run) {
  if (run.history.validations.empty()) return "";
  RunOptions shown = run.options;
  if (kindOf(shown.monitor).field == nullptr) {
    const Figures& last = run.history.validations.back().report.validation->figures;
    if (!last.macroF1 && !last.rmse) return "";
    shown.monitor = last.macroF1 ? Monitor::F1 : Monitor::Rmse;
  }
  const FigureKind& kind = kindOf(shown.monitor);
  const Series series{"", Series::Dotted, true,
                      validationCurve(run.history, [&](const Validation& each) {
                        return shown.monitor == run.options.monitor
                                   ? each.value
                                   : kind.of(*each.report.validation).value_or(absent);
                      })};
  return card("Validation " + escaped(monitoredTitle(shown)),
              kind.scale == FigureKind::Error ? "Lower is better." : "Higher is better.",
              chart({series}, stepAxis,
                    {Axis::Linear, kind.scale == FigureKind::Share ? percentage : figure}));
}

/// By step, by epoch, and on the validation data.
std::vector<Series> qualityOf(const History& history, double (*value)(const Metrics&)) {
  Series steps = curveOf(history, [&](const CurvePoint& point) { return value(point.metrics); });
  steps.name = "batches";
  steps.look = history.epochs.size() > 1 ? Series::Faint : Series::Line;
  Series training{"training, mean of the epoch", Series::Dotted};
  Series validation{"validation", Series::Dotted, true};
  double before = 0;
  for (const Progress& epoch : history.epochs) {
    const auto step = static_cast<double>(epoch.step);
    // A mean belongs in the middle of its steps.
    training.points.push_back(
        {(std::exchange(before, step) + 1 + step) / 2, value(epoch.training)});
  }
  validation.points = validationCurve(
      history, [&](const Validation& each) { return value(*each.report.validation); });
  return {steps, training, validation};
}

/// A logarithmic scale, where a linear one would flatten most of the curve.
Axis::Scale scaleFor(const Series& series) {
  if (series.points.empty()) return Axis::Linear;
  const auto [least, most] = std::ranges::minmax(series.points, {}, &Series::Point::y);
  return least.y > 0 && most.y > 30 * least.y ? Axis::Logarithmic : Axis::FromZero;
}

std::string curveCards(const History& history) {
  const auto losses = qualityOf(history, [](const Metrics& metrics) { return metrics.loss; });
  std::string html = card("Loss", "Each batch is measured before its update.",
                          chart(losses, stepAxis, {scaleFor(losses.front())}));
  if (history.curve.empty()) return html;
  if (history.curve.front().metrics.accuracy) {
    const auto accuracies = qualityOf(
        history, [](const Metrics& metrics) { return metrics.accuracy.value_or(absent); });
    html += card("Accuracy", "The labels that the model gets right.",
                 chart(accuracies, stepAxis, {Axis::Linear, percentage}));
  }
  const Series rates = curveOf(history, [](const CurvePoint& point) { return point.learningRate; });
  const Series scales =
      curveOf(history, [](const CurvePoint& point) { return point.lossScale.value_or(1); });
  return html +
         card("Learning rate", "What each step used.", chart({rates}, stepAxis, {Axis::FromZero})) +
         card("Loss scale",
              history.curve.front().lossScale ? "It halves when gradients near float16's limit."
                                              : "It is 1, since only float16 needs a scale.",
              chart({scales}, stepAxis, {scaleFor(scales)}));
}

std::string memoryCard(const Profile& profile) {
  const MemorySummary& memory = profile.memory;
  const auto fixed = static_cast<double>(memory.totalBytes() - memory.temporaryBytes);
  Series all{"with activations and gradients", Series::Area};
  double seconds = 0;
  for (const Profile::Step& step : profile.steps) {
    const double bytes = fixed + static_cast<double>(step.liveBytes);
    all.points.push_back({seconds, bytes});
    all.points.push_back({seconds += step.seconds, bytes});
  }
  const Series floor{
      "weights, optimizer, scratch", Series::Area, true, {{0, fixed}, {seconds, fixed}}};
  const auto size = [](std::int64_t bytes) { return inBytes(static_cast<double>(bytes)); };
  return card(
      "Memory across a step",
      fmt::format("{} is planned: {} of weights, {} for the optimizer, {} for the rest.",
                  size(memory.totalBytes()), size(memory.weightBytes), size(memory.optimizerBytes),
                  size(memory.totalBytes() - memory.weightBytes - memory.optimizerBytes)),
      chart({all, floor}, {Axis::FromZero, inTime, "time"}, {Axis::FromZero, inBytes}));
}

std::string slowestCard(const Profile& profile) {
  std::vector<Profile::Step> steps = profile.steps;
  double total = 0;
  for (const Profile::Step& step : steps) total += step.seconds;
  std::ranges::stable_sort(steps, std::greater(), &Profile::Step::seconds);
  steps.resize(std::min(steps.size(), slowestCount));
  std::string rows;
  for (const Profile::Step& step : steps) {
    rows += fmt::format(R"(<tr><td class="name" style="width:100%" title="{0}&#10;{1}">{0}<td>{2})"
                        R"(<td>{3}<td class="bar" style="--share:{4:.1f}%">{4:.1f}%</tr>)"
                        "\n",
                        escaped(step.nodes), escaped(step.shapes), escaped(step.kind),
                        inTime(step.seconds), 100 * step.seconds / total);
  }
  return card("Slowest steps",
              fmt::format("A batch takes {}, in {} steps of the compiled program.",
                          inTime(profile.seconds), profile.steps.size()),
              R"(<table class="list"><tr><th class="name">Nodes<th>Kind<th>Time<th>Share</tr>)" +
                  rows + "</table>");
}

std::string epochsCard(const History& history) {
  if (history.epochs.empty()) return "";
  const auto cells = [](const Metrics& metrics) {
    return "<td>" + figure(metrics.loss) +
           (metrics.accuracy ? "<td>" + percentage(*metrics.accuracy) : "");
  };
  const Progress& first = history.epochs.front();
  std::string html = R"(<div class="scroll"><table class="list"><tr><th>Epoch<th>Loss)";
  if (first.training.accuracy) html += "<th>Accuracy";
  if (first.validation) html += "<th>Val. loss";
  if (first.validation && first.validation->accuracy) html += "<th>Val. accuracy";
  html += "<th>Time</tr>\n";
  const int best =
      history.best() != nullptr && history.best()->report.endsEpoch() ? history.bestEpoch() : 0;
  for (const Progress& epoch : history.epochs) {
    html += fmt::format("<tr{}><td>{}{}{}<td>{}</tr>\n",
                        epoch.epoch == best ? R"( class="best")" : "", epoch.epoch,
                        cells(epoch.training), epoch.validation ? cells(*epoch.validation) : "",
                        inTime(epoch.training.seconds));
  }
  return card("Epochs", best != 0 ? "The best is marked." : "", html + "</table></div>");
}

std::string settingsCard(const std::vector<Setting>& settings) {
  std::string html;
  for (const Setting& setting : settings) {
    if (!setting.value.empty()) html += fact(setting.name, setting.value);
  }
  return card("Settings", "", fmt::format(R"(<dl class="facts">{}</dl>)", html));
}

}  // namespace

std::string toHtml(const Report& report) {
  const History& history = report.run.history;
  std::string body = fmt::format("<p>{} steps on {}</p>\n", history.steps, escaped(report.data));
  if (!report.run.failure.empty()) {
    body += fmt::format("<p class=\"failure\">{}</p>\n", escaped(report.run.failure));
  }
  body += tiles(report.run) + "<main>\n" + curveCards(history) + validationCard(report.run) +
          figuresCard(report.figures, report.measuredData) +
          report.scatter.cards(report.figures, report.measuredData);
  if (!report.confusion.empty()) {
    body += confusionCards(report.confusion, report.classNames, report.measuredData);
  }
  if (report.profile) body += memoryCard(*report.profile) + slowestCard(*report.profile);
  if (report.isOverBudget) {
    body += card("Memory and time",
                 "Timing a step needs a copy of the weights that train, and the memory budget had "
                 "no room for it.",
                 "");
  }
  body += epochsCard(history) + settingsCard(report.run.settings) + "</main>\n";
  return page("Training report", body);
}

}  // namespace abele::train
