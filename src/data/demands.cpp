#include "data/demands.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/distributions.hpp"
#include "data/loss_names.hpp"
#include "data/pictures/folder.hpp"
#include "data/preprocessor.hpp"
#include "data/samples.hpp"
#include "data/tables/dates.hpp"
#include "data/tables/features.hpp"
#include "data/tables/format.hpp"
#include "data/tables/targets.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

std::string onlyArray(const Dataset::Contents& contents) {
  require(contents.ragged.empty(),
          "a new model takes samples of one shape, and those of {} differ in length",
          contents.description);
  std::vector<std::string> names;
  for (const auto& [name, source] : contents.sources) {
    if (name != labelsArray && source.rowCount() > 0) names.push_back(name);
  }
  require(names.size() == 1, "a new model has one input, and {} has {} arrays besides labels: {}",
          contents.description, names.size(), cited(names));
  return names.front();
}

std::int64_t widthOf(const Table& table, const DataOptions& options) {
  const std::vector<std::int64_t> rows = rowsWithTargets(table, options, options.targets);
  TableFormat format = chooseFormat(table, options, rows);
  measure(format, table, rows,
          options.rawNumbers);  // It finds the cells that training would refuse.
  return format.width();
}

Shape shapeOfPictures(const Pictures& pictures, const DataOptions& options) {
  require(pictures.shape || !options.imageSize.empty(),
          "pictures come in any size, so give the model's with --image-size");
  return chooseFormat(pictures, options, std::nullopt, {}).sampleShape();
}

/// Classes that are numbers are whole, and each has several rows.
void requireClasses(const Dataset& data, const std::vector<std::string>& names) {
  const auto isWhole = [](const std::string& name) {
    return name.find_first_of(".,") == std::string::npos;
  };
  const bool few = std::ssize(names) <= std::max<std::int64_t>(data.size() / 10, 20);
  const bool areMoments = std::ranges::all_of(
      names, [](const std::string& name) { return parseMoment(name).has_value(); });
  const bool areClasses = areMoments ? few && 2 * std::ssize(names) <= data.size()
                                     : !std::ranges::all_of(names, startsLikeNumber) ||
                                           (few && std::ranges::all_of(names, isWhole));
  require(areClasses,
          "the target of {0} has {1} different {2}, like a quantity; give --loss mse or --loss "
          "l1, or --outputs {1} if they are classes",
          data.description(), names.size(), areMoments ? "dates or times" : "numbers");
}

OutputDemand quantitiesIn(const Array& labels, const Dataset& data) {
  const std::int64_t samples = data.size();
  const std::int64_t width = labels.size() / samples;
  const std::vector<double> values = labels.toVector<double>();
  for (std::int64_t i = 0; i < samples * width; ++i) {
    if (std::isfinite(values[i])) continue;
    fail("{} has {} in sample {}, and labels must be finite", placeOf(data, labelsArray),
         std::isnan(values[i]) ? "a NaN" : "an infinity", data.contents().samples()[i / width]);
  }
  OutputDemand demand{width};
  for (std::int64_t column = 0; column < width; ++column) {
    double sum = 0;
    double squares = 0;
    for (std::int64_t i = 0; i < samples; ++i) sum += values[i * width + column];
    const double mean = demand.mean.emplace_back(sum / static_cast<double>(samples));
    for (std::int64_t i = 0; i < samples; ++i)
      squares += std::pow(values[i * width + column] - mean, 2);
    const double deviation = std::sqrt(squares / static_cast<double>(samples));
    require(std::isfinite(static_cast<float>(std::abs(mean) + deviation)),
            "the labels must be finite numbers that a float holds");
    demand.deviation.push_back(deviation > 0 ? deviation : 1);
  }
  return demand;
}

}  // namespace

InputDemand demandedInput(const Dataset& data, const Shape& shape, bool convolves) {
  const Dataset::Contents& contents = data.contents();
  const std::string name = contents.table || contents.folder ? "" : onlyArray(contents);
  if (!shape.empty()) return {name, shape};
  if (contents.table) return {name, {widthOf(*contents.table, contents.options)}};
  if (contents.folder)
    return {name, shapeOfPictures(picturesIn(contents.folder), contents.options)};
  const Source& source = contents.sources.at(name);
  if (contents.holdsPixels || (convolves && source.shape().size() == 4) ||
      !firstPictureOption(contents.options).empty()) {
    if (const std::optional<Pictures> pictures = picturesIn(source, std::nullopt)) {
      return {name, shapeOfPictures(*pictures, contents.options)};
    }
  }
  return {name, source.shape().size() == 1
                    ? Shape{1}
                    : Shape(source.shape().begin() + 1, source.shape().end())};
}

OutputDemand demandedOutput(const Dataset& data, const std::string& loss,
                            std::optional<std::int64_t> width) {
  const Dataset::Contents& contents = data.contents();
  const std::vector<std::string>& targets = contents.options.targets;
  if (contents.table) {
    require(!targets.empty(), "name the column of {} to predict with --target; it has {}",
            data.description(), cited(contents.table->names()));
  }
  require(data.size() > 0, "{} has no samples", data.description());
  const bool isBinary = loss == binaryCrossEntropyName;
  if (width && (isBinary || loss == crossEntropyName)) return {*width};

  if (contents.table ? namesClasses(*contents.table, targets, loss)
                     : !contents.classNames.empty()) {
    const std::vector<std::string> names = data.classNames();
    if (contents.table) requireClasses(data, names);
    warnOfLookalikes(data.description(), names);
    require(loss == crossEntropyName || (isBinary && names.size() == 2),
            "{} has {} classes, which the loss {} does not suit", data.description(), names.size(),
            loss);
    return {isBinary ? 1 : std::ssize(names)};
  }
  const Array labels =
      contents.table ? contents.selected(Source(targetValues(*contents.table, targets))).whole()
                     : findArray(data, labelsArray, "which decides the model's outputs");
  require(labels.size() > 0, "{} has no labels", data.description());
  if (isBinary) return {labels.size() / data.size()};
  if (loss == crossEntropyName && labels.size() > data.size() && labels.shape()[0] == data.size()) {
    const Distributions rows(Source(labels), data.size(), labels.size() / data.size());
    rows.requireSound(placeOf(data, labelsArray), contents.samples()[rows.flawedSample]);
    return {labels.size() / data.size()};
  }
  if (loss == crossEntropyName) {
    Source(labels).requireConvertible(DataType::INT32, placeOf(data, labelsArray));
    return {std::ranges::max(labels.toVector<std::int64_t>()) + 1};
  }
  OutputDemand demand = quantitiesIn(labels, data);
  require(width.value_or(demand.width) == demand.width,
          "{} has {} quantities to predict, and not {}", data.description(), demand.width,
          width.value_or(0));
  return demand;
}

}  // namespace abele::data
