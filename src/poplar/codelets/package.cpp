#include "poplar/codelets/package.hpp"

#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

#include "core/files.hpp"

namespace abele::codelets {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view magic = "ABELE-GP";
constexpr std::size_t formatVersion = 1;

std::string record(std::string_view kind, std::string_view bytes) {
  return fmt::format("{} {}\n{}\n", kind, bytes.size(), bytes);
}

fs::path normal(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

/// Takes a package apart from its start.
class Parser {
 public:
  Parser(std::string_view bytes, const std::string& path) : rest_(bytes), path_(path) {}

  std::size_t remaining() const { return rest_.size(); }

  void check(bool condition, std::string_view fault) const {
    require<CompilationError>(condition, "'{}' is damaged: {}. Make it again with popc", path_,
                              fault);
  }

  /// A line of a word and a number.
  std::pair<std::string_view, std::size_t> heading() {
    const std::string_view line = take(rest_.find('\n'));
    const std::size_t space = line.find(' ');
    check(space != std::string_view::npos, "a heading has no number");
    std::size_t number = 0;
    const char* const end = line.data() + line.size();
    const auto parsed = std::from_chars(line.data() + space + 1, end, number);
    check(parsed.ec == std::errc() && parsed.ptr == end, "a heading has no number");
    return {line.substr(0, space), number};
  }

  std::pair<std::string_view, std::string_view> record() {
    const auto [kind, size] = heading();
    return {kind, take(size)};
  }

  /// A path that stays within the package.
  fs::path path(std::string_view text) const {
    fs::path path = text;
    check(!text.empty() && text.find('\0') == std::string_view::npos && path.is_relative() &&
              std::ranges::count(path, fs::path("..")) == 0,
          "a path leads out of it");
    return path;
  }

 private:
  /// Also drops the newline that must follow.
  std::string_view take(std::size_t size) {
    check(size < rest_.size() && rest_[size] == '\n', "a record is cut short");
    return std::exchange(rest_, rest_.substr(size + 1)).substr(0, size);
  }

  std::string_view rest_;
  const std::string& path_;
};

}  // namespace

std::string pack(const Workshop& workshop, const Sources& sources) {
  std::set<std::string> named;
  for (const Sources::File& file : sources.files) {
    forEachLine(workshop.preprocess(sources, file), [&](const Line& line) {
      if (!line.isSystem) named.insert(line.file);
    });
  }
  std::set<fs::path> files;
  for (const std::string& name : named) {
    if (fs::is_regular_file(name) && !name.starts_with(workshop.folder().string())) {
      files.insert(normal(name));
    }
  }

  // The files keep their places below the folder that holds them all, so every #include still
  // works.
  fs::path root = normal(sources.files[0].path).parent_path();
  const auto enclose = [&](const fs::path& path) {
    while (*path.lexically_relative(root).begin() == "..") root = root.parent_path();
  };
  for (const fs::path& file : files) enclose(file);
  for (const fs::path& folder : sources.includeFolders) enclose(normal(folder));
  const auto nameOf = [&](const fs::path& path) {
    return normal(path).lexically_relative(root).string();
  };

  std::string bytes = fmt::format("{} {}\n", magic, formatVersion);
  for (const std::string& flag : sources.flags) bytes += record("flag", flag);
  for (const fs::path& folder : sources.includeFolders) bytes += record("include", nameOf(folder));
  for (const auto& [path, isC] : sources.files) bytes += record(isC ? "c" : "c++", nameOf(path));
  for (const fs::path& file : files)
    bytes += record("file", nameOf(file)) + record("text", readFile(file));
  return bytes + record("end", digestOf(bytes));
}

Sources unpack(const Workshop& workshop, const std::string& path) {
  const std::string bytes = readFile(path);
  require<CompilationError>(
      bytes.starts_with(std::string(magic) + ' '),
      "'{}' was not made by Abele's popc. Graphcore's .gp files hold code for "
      "the IPU, so make it again from its source",
      path);
  Parser parser(bytes, path);
  const std::size_t version = parser.heading().second;
  require<CompilationError>(version == formatVersion,
                            "'{}' has format {}, and this release of Abele reads format {}", path,
                            version, formatVersion);

  // Nothing is written until all is known to be sound.
  const fs::path root = "package";
  Sources sources;
  std::vector<std::pair<fs::path, std::string_view>> files;
  for (bool ended = false; !ended;) {
    const std::string_view before(bytes.data(), bytes.size() - parser.remaining());
    const auto [kind, value] = parser.record();
    if (kind == "flag") {
      parser.check(sources.addFlags(std::vector{std::string(value)}).empty(), "a flag is a path");
    } else if (kind == "include") {
      sources.includeFolders.push_back(workshop.folder() / root / parser.path(value));
    } else if (kind == "c" || kind == "c++") {
      sources.files.push_back({workshop.folder() / root / parser.path(value), kind == "c"});
    } else if (kind == "file") {
      const auto [next, text] = parser.record();
      parser.check(next == "text", "a file has no text");
      files.emplace_back(root / parser.path(value), text);
    } else {
      parser.check(kind == "end", "a record is of no known kind");
      parser.check(value == digestOf(before) && parser.remaining() == 0, "its checksum is wrong");
      ended = true;
    }
  }
  parser.check(!sources.files.empty(), "it has no source file");
  for (const auto& [name, text] : files) workshop.write(name, text);
  for (const fs::path& folder : sources.includeFolders) {
    std::error_code ignored;  // An empty one matters only to an #include that starts with "..".
    fs::create_directories(folder, ignored);
  }
  return sources;
}

}  // namespace abele::codelets
