// Dataset::load: which reader a path needs, and which options suit it.

#include <filesystem>

#include "core/error.hpp"
#include "data/arrays/formats.hpp"
#include "data/file.hpp"
#include "data/pictures/files.hpp"
#include "data/pictures/folder.hpp"
#include "data/rows/readers.hpp"
#include "data/tables/table.hpp"

namespace abele {
namespace {

namespace fs = std::filesystem;

enum class Format { Npz, Npy, Safetensors, Idx, Table, Pictures };

/// Of archives and of compression other than gzip.
void refusePacked(const std::string& path, std::string_view start) {
  for (const std::string_view magic :
       {"PK\3\4", "BZh91AY", "\xfd\x37zXZ", "\x28\xb5\x2f\xfd", "7z\xbc\xaf"}) {
    require(!start.starts_with(magic), "'{}' is packed, and not with gzip; unpack it first", path);
  }
}

Format formatOf(const std::string& path, const DataOptions& options = {}) {
  static const std::map<std::string, Format> byExtension = {
      {".npz", Format::Npz},   {".npy", Format::Npy},   {".safetensors", Format::Safetensors},
      {".csv", Format::Table}, {".tsv", Format::Table}, {".tab", Format::Table},
      {".txt", Format::Table}};
  std::error_code ignored;  // Whatever is wrong with the path, opening it will say.
  if (fs::is_directory(path, ignored) || data::isPicture(path)) return Format::Pictures;
  const std::string extension = data::extensionOf(path);
  if (byExtension.contains(extension)) return byExtension.at(extension);

  require(!extension.starts_with(".xls") && extension != ".ods",
          "'{}' is a workbook; save its sheet as CSV", path);
  // IDX files and tables have all sorts of names.
  if (data::isParquet(path)) return Format::Table;
  const std::string start = data::unpackedStart(path, 64);
  if (start.starts_with(std::string(2, '\0'))) return Format::Idx;
  refusePacked(path, start);
  require(start.find('\0') == std::string::npos || data::startsAsUtf16(start) ||
              !options.encoding.empty(),
          "cannot tell what '{}' holds; data is .npz, .npy, .safetensors, IDX, a table as text or "
          "Parquet, or a folder of pictures",
          path);
  return Format::Table;
}

void requireSuitable(const DataOptions& options, Format format, const std::string& path) {
  const auto only = [&](bool suits, std::string_view kind,
                        std::initializer_list<std::pair<bool, std::string_view>> given) {
    for (const auto& [isSet, option] : given) {
      require(suits || !isSet, "{} applies only to {}, and not to '{}'", option, kind, path);
    }
  };
  only(format == Format::Table, "a table",
       {{!options.targets.empty(), "--target"},
        {!options.ignore.empty(), "--ignore"},
        {!options.categorical.empty(), "--categorical"},
        {!options.keep.empty(), "--keep"},
        {options.rawNumbers, "--raw-numbers"},
        {options.decimalMark.has_value(), "--decimal"},
        {options.dateOrder.has_value(), "--date-order"},
        {options.header.has_value(), "--header"},
        {!options.encoding.empty(), "--encoding"}});
  const std::string_view forPictures = data::firstPictureOption(options);
  only(format != Format::Table, "pictures", {{!forPictures.empty(), forPictures}});
  only(format != Format::Table && format != Format::Pictures, "arrays",
       {{!options.labels.empty(), "--labels"}});
}

/// MNIST and its kin name the two files alike.
std::string labelsBeside(const fs::path& images) {
  std::string name = images.filename();
  for (const auto& [from, to] : {std::pair("images", "labels"), std::pair("idx3", "idx1")}) {
    const std::size_t at = name.find(from);
    if (at == std::string::npos) return {};
    name.replace(at, std::string_view(from).size(), to);
  }
  std::error_code ignored;
  const fs::path labels = images.parent_path() / name;
  return fs::exists(labels, ignored) ? labels.string() : std::string();
}

void readLabels(const std::string& path, Dataset::Contents& contents) {
  require(!contents.sources.contains(data::labelsArray), "{} has labels of its own, besides '{}'",
          contents.description, path);
  const Format format = formatOf(path);
  require(format == Format::Npy || format == Format::Idx,
          "labels come in an .npy or IDX file, which '{}' is not", path);
  if (format == Format::Npy) {
    data::readNpy(path, data::labelsArray, contents);
  } else {
    contents.sources[data::labelsArray] = data::readIdx(path);
  }
}

}  // namespace

Dataset Dataset::load(const std::string& path, const DataOptions& options) {
  const Format format = formatOf(path, options);
  requireSuitable(options, format, path);
  Contents contents{.description = fmt::format("'{}'", path), .options = options};
  std::string labels = options.labels;
  switch (format) {
    case Format::Npz: data::readNpz(path, contents); break;
    case Format::Npy: data::readNpy(path, "", contents); break;
    case Format::Safetensors: data::readSafetensors(path, contents); break;
    case Format::Table:
      contents.table = std::make_shared<data::Table>(data::readRows(path, options), path, options);
      break;
    case Format::Pictures: data::readFolder(path, contents); break;
    case Format::Idx:
      contents.sources[""] = data::readIdx(path);
      contents.holdsPixels = true;
      if (labels.empty()) labels = labelsBeside(path);
      break;
  }
  contents.files.push_back(fs::absolute(path));
  if (!labels.empty()) {
    readLabels(labels, contents);
    contents.files.push_back(fs::absolute(labels));
  }
  if (contents.sources.contains("") && labels.empty()) {
    contents.refusals[data::labelsArray] =
        fmt::format("'{}' is one array, and has no labels; name their file with --labels", path);
  }
  return Dataset(std::make_shared<Contents>(std::move(contents)));
}

Dataset Dataset::fromArrow(ArrowArrayStream& stream, const DataOptions& options,
                           const std::string& name) {
  data::Rows rows = data::whileReading(name, [&] { return data::readArrow(stream); });
  requireSuitable(options, Format::Table, name);
  data::requireNoDialect(options, name, false);
  return Dataset(std::make_shared<Contents>(
      Contents{.description = fmt::format("'{}'", name),
               .options = options,
               .table = std::make_shared<data::Table>(std::move(rows), name, options)}));
}

}  // namespace abele
