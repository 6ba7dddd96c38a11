#include "poplar/tensor_text.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "core/shape.hpp"

namespace abele {
namespace {

using poplar::PrintTensorFmt;
using FloatFormat = PrintTensorFmt::FloatFormat;

/// Stands for the indices that a summary leaves out.
constexpr std::int64_t ellipsis = -1;

/// NumPy's rule.
FloatFormat chooseFormat(const std::vector<double>& values) {
  double least = std::numeric_limits<double>::infinity();
  double greatest = 0;
  for (const double value : values) {
    if (value == 0 || !std::isfinite(value)) continue;
    least = std::min(least, std::abs(value));
    greatest = std::max(greatest, std::abs(value));
  }
  const bool scientific = greatest >= 1e8 || least < 1e-4 || greatest > 1e3 * least;
  return scientific ? FloatFormat::Scientific : FloatFormat::Fixed;
}

class Printer {
 public:
  Printer(const Array& values, const PrintTensorFmt& format)
      : values_(values), format_(format), strides_(rowMajorStrides(values.shape())) {
    collect(0, 0);
    formatShown();
  }

  std::string print(std::string prefix) && {
    text_ = std::move(prefix);
    printAxis(0);
    return std::move(text_);
  }

 private:
  Axes indicesShown(std::size_t axis) const {
    const std::int64_t size = values_.shape()[axis];
    const std::int64_t edge = format_.edgeItems;
    const bool summarises =
        format_.summariseThreshold != 0 && values_.size() > format_.summariseThreshold;
    if (!summarises || size <= 2 * edge) return axisRange(0, size);
    return concatenated(concatenated(axisRange(0, edge), {ellipsis}), axisRange(size - edge, size));
  }

  void collect(std::size_t axis, std::int64_t position) {
    if (axis == strides_.size()) {
      shown_.push_back(position);
      return;
    }
    for (const std::int64_t index : indicesShown(axis)) {
      if (index != ellipsis) collect(axis + 1, position + index * strides_[axis]);
    }
  }

  template <class T>
  std::vector<T> shownAs() const {
    const std::vector<T> all = values_.toVector<T>();
    std::vector<T> shown;
    shown.reserve(shown_.size());
    for (const std::int64_t position : shown_) shown.push_back(all[position]);
    return shown;
  }

  void formatShown() {
    if (isFloat(values_.type())) {
      formatFloats(shownAs<double>());
    } else if (isSigned(values_.type())) {
      for (const auto value : shownAs<std::int64_t>()) items_.push_back(fmt::to_string(value));
    } else {
      for (const auto value : shownAs<std::uint64_t>()) items_.push_back(fmt::to_string(value));
    }
    if (format_.floatFormat == FloatFormat::None) return;
    for (const std::string& item : items_) width_ = std::max(width_, item.size());
  }

  void formatFloats(const std::vector<double>& values) {
    const FloatFormat style =
        format_.floatFormat == FloatFormat::Auto ? chooseFormat(values) : format_.floatFormat;
    const unsigned decimals = std::max(format_.digits, 1U) - 1;
    for (const double value : values) {
      items_.push_back(style == FloatFormat::Fixed ? fmt::format("{:.{}f}", value, decimals)
                       : style == FloatFormat::Scientific
                           ? fmt::format("{:.{}e}", value, decimals)
                           : fmt::format("{:.{}g}", value, decimals + 1));
    }
  }

  std::size_t column() const { return text_.size() - (text_.rfind('\n') + 1); }

  void printAxis(std::size_t axis) {
    if (axis == strides_.size()) {
      text_ += fmt::format("{:>{}}", items_[next_++], width_);
      return;
    }
    text_ += format_.openBracket;
    const std::size_t indent = column();
    const std::size_t innerAxes = strides_.size() - axis - 1;
    bool first = true;
    for (const std::int64_t index : indicesShown(axis)) {
      if (!std::exchange(first, false)) separate(innerAxes, indent);
      if (index == ellipsis) {
        text_ += "...";
      } else {
        printAxis(axis + 1);
      }
    }
    text_ += format_.closeBracket;
  }

  /// Rows end a line, and higher ranks leave blank lines too. Values end a line when it is full.
  void separate(std::size_t lines, std::size_t indent) {
    if (lines == 0 && format_.maxLineWidth != 0 && next_ < items_.size()) {
      const std::size_t needed = std::max(width_, items_[next_].size()) + 2;
      if (column() + needed > format_.maxLineWidth) lines = 1;
    }
    if (lines == 0 || format_.separator != ' ') text_ += format_.separator;
    if (lines != 0) text_.append(lines, '\n').append(indent, ' ');
  }

  const Array& values_;
  const PrintTensorFmt& format_;
  Shape strides_;
  /// The positions that appear, and their text.
  std::vector<std::int64_t> shown_;
  std::vector<std::string> items_;
  std::size_t width_ = 0;

  std::string text_;
  std::size_t next_ = 0;
};

}  // namespace

std::string tensorText(const std::string& title, const Array& values,
                       const PrintTensorFmt& format) {
  return Printer(values, format).print(title.empty() ? "" : title + ": ");
}

}  // namespace abele
