#include "data/preprocessing.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "core/error_context.hpp"
#include "core/wording.hpp"
#include "data/bounds.hpp"
#include "data/loss_names.hpp"
#include "data/pictures/picture.hpp"

namespace abele::data {
namespace {

using Json = nlohmann::json;
using Names = std::vector<std::string>;

constexpr auto key = preprocessingKey;
constexpr int latestVersion = 2;

/// The oldest version whose readers, which pass over what they do not know, do not misread it.
int versionNeeded(const Preprocessing& preprocessing) {
  const auto isNew = [](const Feature& each) {
    return each.marksGaps || each.kind == ColumnKind::Date || each.kind == ColumnKind::Time ||
           std::ranges::count(each.categories, std::string()) > 0;
  };
  const auto& [loss, classes, table, pictures, array] = preprocessing;
  if (!lossesIn(loss).front().output.empty()) return 2;
  if (table && std::ranges::any_of(table->features, isNew)) return 2;
  if (pictures && pictures->interpolation != Interpolation::Bilinear) return 2;
  if (array && array->pixels != PixelScale::Unknown) return 2;
  return 1;
}

/// In the order of their enumerations.
const Names interpolationNames = {"bilinear", "bicubic"};
const Names pixelScaleNames = {"bytes", "fractions", "unknown"};
const Names quantityNames = {"number", "date", "time"};
const Names dateOrderNames = {"dmy", "mdy"};

template <class Enumeration>
Enumeration parseChoice(const std::string& word, const Names& names) {
  const auto found = std::ranges::find(names, word);
  require(found != names.end(), "{} is not one of {}", cited(word), cited(names));
  return static_cast<Enumeration>(found - names.begin());
}

Names distinctNames(const Json& object, const char* member) {
  Names names = object.value(member, Names());
  require(std::set(names.begin(), names.end()).size() == names.size(), "its {} repeat a name",
          member);
  return names;
}

Extent extentOf(const Json& pair) {
  require(pair.is_array() && pair.size() == 2 && pair[0].is_number_integer() &&
              pair[1].is_number_integer(),
          "a size of pictures must be two whole numbers");
  return pair.get<Extent>();
}

Feature parseFeature(const Json& json) {
  Feature feature{.name = json.at("name").get<std::string>(),
                  .mean = json.value("mean", 0.0),
                  .deviation = json.value("std", 1.0),
                  .marksGaps = json.value("marks_missing", false),
                  .categories = distinctNames(json, "categories")};
  feature.fill = json.value("fill", feature.mean);
  require(feature.deviation > 0, "a feature's std must be positive");
  feature.kind = feature.categories.empty()
                     ? parseChoice<ColumnKind>(json.value("type", "number"), quantityNames)
                     : ColumnKind::Text;
  if (json.contains("order")) {
    feature.dateOrder = parseChoice<DateOrder>(json.at("order").get<std::string>(), dateOrderNames);
  }
  return feature;
}

TableFormat parseTable(const Json& json) {
  TableFormat table{.targets = distinctNames(json, "targets"),
                    .ignored = distinctNames(json, "ignored")};
  for (const Json& each : json.at("features")) table.features.push_back(parseFeature(each));
  require(!table.features.empty(), "its table has no features");
  return table;
}

PictureFormat parsePictures(const Json& json) {
  const auto layout = json.at("layout").get<std::string>();
  require(layout == "CHW" || layout == "HWC", "the layout of pictures must be CHW or HWC");
  PictureFormat pictures{extentOf(json.at("size")), extentOf(json.at("resize")), layout == "HWC",
                         json.at("mean").get<std::vector<double>>(),
                         json.at("std").get<std::vector<double>>()};
  pictures.interpolation =
      parseChoice<Interpolation>(json.value("interpolation", "bilinear"), interpolationNames);
  pictures.check();
  return pictures;
}

TrainedArray parseTrainedArray(const Json& json) {
  for (const Json& size : json.at("shape"))
    require(size.is_number_unsigned(), "the shape of its array must be whole numbers");
  return {parseChoice<PixelScale>(json.at("pixels").get<std::string>(), pixelScaleNames),
          json.at("shape").get<Shape>()};
}

Preprocessing parse(const std::string& text) try {
  requireModestJson(text);
  const Json json = Json::parse(text);
  const Json& found = json.at("version");
  require(found.is_number_integer(), "its version is not a whole number");
  require(found >= 1 && found <= latestVersion,
          "it has version {}, and this Abele reads versions 1 to {}", found.get<std::int64_t>(),
          latestVersion);
  Preprocessing preprocessing{json.value("loss", ""), distinctNames(json, "classes")};
  if (json.contains("table")) preprocessing.table = parseTable(json.at("table"));
  if (json.contains("pictures")) preprocessing.pictures = parsePictures(json.at("pictures"));
  if (json.contains("array")) preprocessing.array = parseTrainedArray(json.at("array"));
  return preprocessing;
} catch (const Json::exception& error) {
  fail("it is malformed ({})", printable(std::string_view(error.what()).substr(0, 200)));
}

Json toJson(const Feature& feature) {
  if (feature.kind == ColumnKind::Text) {
    return {{"name", feature.name}, {"categories", feature.categories}};
  }
  Json json = {{"name", feature.name}, {"mean", feature.mean}, {"std", feature.deviation}};
  if (feature.fill != feature.mean) json["fill"] = feature.fill;
  if (feature.marksGaps) json["marks_missing"] = true;
  if (feature.kind != ColumnKind::Number)
    json["type"] = quantityNames[static_cast<int>(feature.kind)];
  if (feature.dateOrder) json["order"] = dateOrderNames[static_cast<int>(*feature.dateOrder)];
  return json;
}

Json toJson(const TableFormat& table) {
  Json features = Json::array();
  for (const Feature& feature : table.features) features.push_back(toJson(feature));
  return {{"features", features}, {"targets", table.targets}, {"ignored", table.ignored}};
}

Json toJson(const PictureFormat& pictures) {
  return {{"size", pictures.size},
          {"resize", pictures.resize},
          {"layout", pictures.channelsLast ? "HWC" : "CHW"},
          {"mean", pictures.mean},
          {"std", pictures.deviation},
          {"interpolation", interpolationNames[static_cast<int>(pictures.interpolation)]}};
}

Json toJson(const TrainedArray& array) {
  return {{"pixels", pixelScaleNames[static_cast<int>(array.pixels)]}, {"shape", array.shape}};
}

}  // namespace

std::int64_t Feature::width() const {
  return kind == ColumnKind::Text ? std::ssize(categories) : marksGaps ? 2 : 1;
}

std::int64_t TableFormat::width() const {
  std::int64_t sum = 0;
  for (const Feature& each : features) sum += each.width();
  return sum;
}

Shape PictureFormat::sampleShape() const {
  return channelsLast ? Shape{size[0], size[1], channels()} : Shape{channels(), size[0], size[1]};
}

void PictureFormat::check() const {
  for (const Extent& extent : {size, resize}) requirePictureSize(extent[0], extent[1]);
  require(resize[0] >= size[0] && resize[1] >= size[1],
          "pictures that are resized to {} are too small to cut {} from", resize, size);
  require((channels() == 1 || channels() == 3) && deviation.size() == mean.size(),
          "pictures have 1 or 3 channels, with a mean and a std for each, and not {} and {}", mean,
          deviation);
  require(std::ranges::all_of(mean, [](double x) { return 0 <= x && x <= 1; }) &&
              std::ranges::all_of(deviation, [](double x) { return 0 < x && x <= 1; }),
          "the mean {} and the std {} are for pixels from 0 to 1, and must lie in that range", mean,
          deviation);
}

Preprocessing preprocessingOf(const OnnxModel& model) {
  const auto found = model.metadata.find(key);
  if (found == model.metadata.end()) return {};
  return withContext([] { return fmt::format("cannot read the model's metadata '{}'", key); },
                     [&] { return parse(found->second); });
}

OnnxModel withPreprocessing(OnnxModel model, const Preprocessing& preprocessing) {
  const auto& [loss, classes, table, pictures, array] = preprocessing;
  model.metadata.erase(key);
  const bool isUsualLoss = loss.empty() || loss == crossEntropyName;
  if (isUsualLoss && classes.empty() && !table && !pictures && !array) return model;
  Json json = {{"version", versionNeeded(preprocessing)}, {"loss", loss}};
  if (!classes.empty()) json["classes"] = classes;
  if (table) json["table"] = toJson(*table);
  if (pictures) json["pictures"] = toJson(*pictures);
  if (array) json["array"] = toJson(*array);
  model.metadata[key] = json.dump(-1, ' ', false, Json::error_handler_t::replace);
  return model;
}

}  // namespace abele::data
