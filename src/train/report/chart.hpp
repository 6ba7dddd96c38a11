#pragma once

#include <string>
#include <vector>

#include "train/report/html.hpp"

namespace abele::train {

struct Series {
  struct Point {
    double x;
    double y;
  };
  enum Look { Line, Faint, Dotted, Scattered, Area };

  std::string name;
  Look look = Line;
  bool secondColour = false;
  std::vector<Point> points = {};
};

struct Axis {
  enum Scale { Linear, FromZero, Count, Logarithmic };

  Scale scale = Linear;
  std::string (*label)(double) = figure;
  std::string title = {};
};

/// An SVG drawing, with a legend if several series have points. Points that are not finite are
/// left out.
std::string chart(std::vector<Series> series, const Axis& x, const Axis& y);

}  // namespace abele::train
