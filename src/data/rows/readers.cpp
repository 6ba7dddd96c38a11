#include "data/rows/readers.hpp"

#include <filesystem>

#include "core/error.hpp"

namespace abele::data {
namespace {

bool startsAsJson(const Spool& text) {
  std::string buffer;
  std::string start(text.view(0, 1024, buffer));
  std::erase_if(start, [](unsigned char c) { return c <= ' '; });
  return start.starts_with("{\"") || start.starts_with("{}") || start.starts_with("[{");
}

}  // namespace

bool isParquet(const std::string& path) {
  std::error_code ignored;  // Whatever is wrong with the path, opening it will say.
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  const File file(path);
  return extensionOf(path) == ".parquet" ||
         (file.bytesAt(0, 4) == "PAR1" && file.bytesAt(file.size() - 4, 4) == "PAR1");
}

Rows readRows(const std::string& path, const DataOptions& options) {
  const auto file = std::make_shared<File>(path);
  const std::string extension = extensionOf(path);
  if (isParquet(path)) {
    requireNoDialect(options, path, false);
    Rows rows = whileReading(path, [&] { return readParquet(path); });
    file->requireUnchanged();
    return rows;
  }
  Text text = readText(file, path, options.encoding);
  if (startsAsJson(text.spool) || extension.ends_with("json") || extension == ".jsonl") {
    requireNoDialect(options, path, true);
    return readJson(text.spool, path);
  }
  return readDelimited(std::move(text), path, options);
}

void requireNoDialect(const DataOptions& options, const std::string& path, bool isText) {
  require(options.header != false, "'{}' names its columns, so --header no does not apply", path);
  require(options.decimalMark != ',', "'{}' has no decimal commas, so --decimal does not apply",
          path);
  require(isText || options.encoding.empty(), "'{}' is not text, so --encoding does not apply",
          path);
}

}  // namespace abele::data
