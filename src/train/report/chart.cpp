#include "train/report/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace abele::train {
namespace {

constexpr double width = 540;
constexpr double height = 250;
constexpr double left = 62;
constexpr double right = width - 22;
constexpr double top = 10;
constexpr double bottom = height - 42;
/// More dots than this would hide their line.
constexpr std::size_t mostDots = 60;

/// Maps values to a stretch of the drawing, with round numbers to mark.
class Ruler {
 public:
  Ruler(const Axis& axis, const std::vector<double>& values, double from, double to)
      : logarithmic_(axis.scale == Axis::Logarithmic), from_(from), to_(to) {
    const auto [least, most] = std::ranges::minmax(values);
    low_ = axis.scale == Axis::Linear || logarithmic_ ? warped(least) : std::min(least, 0.0);
    high_ = warped(most);
    if (high_ - low_ <= 1e-6 * std::abs(high_)) {
      const double margin = high_ == 0 ? 1 : std::abs(high_) / 2;
      high_ += margin;
      if (low_ != 0) low_ -= margin;
    }
    const double rough = (high_ - low_) / 6;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step_ = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    if (logarithmic_ || axis.scale == Axis::Count) step_ = std::max(step_, 1.0);
  }

  void endAtMarks() {
    low_ = std::floor(low_ / step_ + slack) * step_;
    high_ = std::ceil(high_ / step_ - slack) * step_;
  }

  double operator()(double value) const {
    return std::lerp(from_, to_, (warped(value) - low_) / (high_ - low_));
  }

  std::vector<double> marks() const {
    std::vector<double> marks;
    const double first = std::ceil(low_ / step_ - slack);
    for (int i = 0; i < 12 && first + i <= high_ / step_ + slack; ++i) {
      const double mark = (first + i) * step_;
      marks.push_back(logarithmic_ ? std::pow(10, mark) : mark);
    }
    return marks;
  }

 private:
  static constexpr double slack = 1e-9;

  double warped(double value) const { return logarithmic_ ? std::log10(value) : value; }

  bool logarithmic_;
  double from_;
  double to_;
  double low_;
  double high_;
  double step_;
};

std::string classesOf(const Series& series) {
  return fmt::format("{}{}{}", series.secondColour ? "second" : "first",
                     series.look == Series::Faint ? " faint" : "",
                     series.look == Series::Area ? " area" : "");
}

std::string draw(const Series& series, const Ruler& across, const Ruler& up, const Axis& yAxis) {
  std::string path;
  std::string dots;
  const std::size_t count = series.points.size();
  for (const auto& [x, y] : series.points) {
    if (series.look == Series::Scattered) {
      dots +=
          fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2" opacity=".5"/>)", across(x), up(y));
      continue;
    }
    path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', across(x), up(y));
    if (count == 1 || (series.look == Series::Dotted && count <= mostDots)) {
      dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"><title>{}</title></circle>)",
                          across(x), up(y), yAxis.label(y));
    }
  }
  if (series.look == Series::Area) path += fmt::format("V{}H{}Z", bottom, left);
  return fmt::format("<g class=\"{}\"><path d=\"{}\"/>{}</g>\n", classesOf(series), path, dots);
}

}  // namespace

std::string chart(std::vector<Series> series, const Axis& x, const Axis& y) {
  std::vector<double> xs;
  std::vector<double> ys;
  for (Series& each : series) {
    std::erase_if(each.points, [&](const Series::Point& point) {
      return !std::isfinite(point.y) || (y.scale == Axis::Logarithmic && point.y <= 0);
    });
    for (const Series::Point& point : each.points) {
      xs.push_back(point.x);
      ys.push_back(point.y);
    }
  }
  std::erase_if(series, [](const Series& each) { return each.points.empty(); });
  if (series.empty()) return "<p>Nothing was measured.</p>";
  const Ruler across(x, xs, left, right);
  Ruler up(y, ys, bottom, top);
  up.endAtMarks();

  std::string svg = fmt::format(R"(<svg viewBox="0 0 {} {}" role="img">)", width, height);
  const auto write = [&](double atX, double atY, const char* anchor, const std::string& text) {
    svg += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", atX, atY,
                       anchor, escaped(text));
  };
  for (const double mark : up.marks()) {
    svg += fmt::format(R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)", left, right,
                       up(mark));
    write(left - 8, up(mark) + 4, "end", y.label(mark));
  }
  for (const double mark : across.marks())
    write(across(mark), bottom + 18, "middle", x.label(mark));
  write((left + right) / 2, height - 6, "middle", x.title);
  std::string legend;
  for (const Series& each : series) {
    svg += draw(each, across, up, y);
    legend += fmt::format(R"(<span class="{}">{}</span>)", classesOf(each), escaped(each.name));
  }
  svg += "</svg>";
  return series.size() == 1 ? svg : fmt::format(R"({}<div class="legend">{}</div>)", svg, legend);
}

}  // namespace abele::train
