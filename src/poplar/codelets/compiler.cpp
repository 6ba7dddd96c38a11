// A C++ file is compiled twice. The first time gives the names of its classes and fields, from the
// debug information. The second time has a table appended that uses those names.

#include "poplar/codelets/compiler.hpp"

#include <sys/utsname.h>

#include <cctype>
#include <cstdlib>
#include <iterator>
#include <ostream>

#include "abele/version.hpp"
#include "core/files.hpp"
#include "poplar/codelets/debug_info.hpp"

namespace abele::codelets {
namespace {

namespace fs = std::filesystem;

fs::path cacheFolder() {
  const auto absolute = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value != nullptr && value[0] == '/' ? value : "");
  };
  fs::path root = absolute("XDG_CACHE_HOME");
  if (root.empty() && !absolute("HOME").empty()) root = absolute("HOME") / ".cache";
  require<CompilationError>(!root.empty(),
                            "codelets need a cache folder: set XDG_CACHE_HOME or HOME");
  fs::path folder = root / "abele" / "codelets";
  std::error_code error;
  // What is in it gets run, so nobody else may write there.
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  require<CompilationError>(!error, "cannot make the codelet cache '{}' (see XDG_CACHE_HOME): {}",
                            folder.string(), error.message());
  return folder;
}

/// Covers the code, all that it includes, the flags, the compiler and Abele, but no path.
std::string keyOf(const std::vector<std::string>& command, const std::vector<std::string>& texts) {
  utsname system{};
  ::uname(&system);
  std::string content =
      fmt::format("{} {} {}", version(), std::string_view(system.machine), command);
  for (const std::string& text : texts) {
    content += '\0';
    forEachLine(text, [&](const Line& line) {
      if (!line.text.empty()) content.append(line.text) += '\n';
    });
  }
  return digestOf(content);
}

/// An entry ends with the digest of the rest, since loading a damaged library could crash.
bool isSound(const fs::path& entry) {
  std::error_code ignored;
  if (!fs::is_regular_file(entry, ignored)) return false;
  const std::string bytes = readFile(entry);
  const std::size_t end = bytes.size() - std::min(bytes.size(), digestOf("").size());
  return bytes.substr(end) == digestOf(std::string_view(bytes).substr(0, end));
}

/// Names the first thing in the user's own lines that only an IPU has.
std::string ipuFeatureIn(std::string_view preprocessed) {
  std::string found;
  forEachLine(preprocessed, [&](const Line& line) {
    if (line.isSystem) return;
    for (std::size_t at = 0; at < line.text.size() && found.empty(); ++at) {
      std::string word;
      for (; at < line.text.size() &&
             (std::isalnum(line.text[at] & 0xff) != 0 || line.text[at] == '_');
           ++at) {
        word += line.text[at];
      }
      const bool isAssembly = word == "asm" || word == "__asm" || word == "__asm__";
      if (isAssembly || word.starts_with("__builtin_ipu_")) {
        found = fmt::format(
            " Line {} of '{}' has {}, which Abele cannot run; put it under #ifdef "
            "__IPU__, with C++ in the #else.",
            line.number, line.file, isAssembly ? "IPU assembly" : "the IPU's " + word);
      }
    }
  });
  return found;
}

std::string tableOf(const Declarations& declarations, int number) {
  std::string text = "\n# 1 \"<the table of vertices>\"\n";
  std::string classes;
  const auto out = std::back_inserter(text);
  for (int i = 0; const auto& [name, fields, declaresConstructor] : declarations.classes) {
    fmt::format_to(out, "using AbeleVertex{} = {};\n", ++i, name);
    fmt::format_to(out, "static const abele::codelets::FieldInfo abeleFields{}[] = {{\n", i);
    for (const std::string& field : fields) {
      fmt::format_to(out,
                     "abele::codelets::describeField<decltype(AbeleVertex{0}::{1})>(\"{1}\", "
                     "__builtin_offsetof(AbeleVertex{0}, {1})),\n",
                     i, field);
    }
    text += "{}};\n";
    classes += fmt::format(
        "abele::codelets::describeClass<AbeleVertex{0}, {1}>(R\"abele({2})abele\", "
        "abeleFields{0}),\n",
        i, declaresConstructor, name);
  }
  fmt::format_to(out, "static const abele::codelets::ClassInfo abeleClasses[] = {{\n{}{{}}}};\n",
                 classes);
  text += "static const abele::codelets::Alias abeleAliases[] = {\n";
  for (const auto& [name, meaning] : declarations.aliases) {
    fmt::format_to(out, "{{R\"abele({})abele\", \"{}\"}},\n", name, meaning);
  }
  fmt::format_to(out,
                 "{{}}}};\nextern \"C\" __attribute__((visibility(\"default\"))) const "
                 "abele::codelets::Table abeleCodelets{}{{abeleClasses, abeleAliases}};\n",
                 number);
  return text;
}

class Build {
 public:
  Build(const Workshop& workshop, const Sources& sources)
      : workshop_(workshop), sources_(sources) {}

  /// Returns the warnings.
  std::string add(const Sources::File& file, const std::string& text) {
    const std::string stem = std::to_string(objects_.size());
    const fs::path object = objects_.emplace_back(workshop_.folder() / (stem + ".o"));
    const auto run = [&](const std::vector<std::string>& arguments) {
      const Workshop::Outcome outcome = workshop_.compile(sources_, arguments);
      if (outcome.succeeded) return outcome.messages;
      fail<CompilationError>("'{}' does not compile.{}\n{}", file.path.string(), ipuFeatureIn(text),
                             outcome.messages);
    };
    if (file.isC) return run({"-c", "-o", object, "-x", "cpp-output", workshop_.write(stem, text)});

    const fs::path probe = workshop_.folder() / "probe.so";
    std::string warnings = run({"-O0", "-g", "-fno-eliminate-unused-debug-types", "-shared",
                                "-nostdlib", "-o", probe, workshop_.write(stem + ".ii", text)});
    const std::string table = tableOf(readDeclarations(probe), tables_++);
    run({"-w", "-fno-access-control", "-c", "-o", object,
         workshop_.write(stem + ".ii", text + table)});
    return warnings;
  }

  std::string link() const {
    const fs::path library = workshop_.folder() / "codelets.so";
    std::vector<std::string> arguments{"-shared", "-Wl,-z,defs", "-o", library};
    arguments.insert(arguments.end(), objects_.begin(), objects_.end());
    const Workshop::Outcome outcome = workshop_.compile(sources_, arguments);
    require<CompilationError>(
        outcome.succeeded,
        "'{}' does not link. Every function that is used, and every compute(), "
        "must be defined in C++ or C, since Abele cannot run IPU assembly.\n{}",
        sources_.files[0].path.string(), outcome.messages);
    return readFile(library);
  }

 private:
  const Workshop& workshop_;
  const Sources& sources_;
  std::vector<fs::path> objects_;
  int tables_ = 0;
};

}  // namespace

Compiled compile(const Workshop& workshop, const Sources& sources) {
  // What is compiled is the very text that was hashed, even if a file changes meanwhile.
  std::vector<std::string> texts;
  texts.reserve(sources.files.size());
  for (const Sources::File& file : sources.files)
    texts.push_back(workshop.preprocess(sources, file));
  Compiled compiled{cacheFolder() / (keyOf(workshop.command(sources), texts) + ".so")};
  if (isSound(compiled.library)) return compiled;

  Build build(workshop, sources);
  for (std::size_t i = 0; i < texts.size(); ++i) {
    compiled.warnings += build.add(sources.files[i], texts[i]);
  }
  const std::string bytes = build.link();
  writeFileAtomically(compiled.library,
                      [&](std::ostream& entry) { entry << bytes << digestOf(bytes); });
  return compiled;
}

fs::path cached(const std::string& library) {
  fs::path path = cacheFolder() / (digestOf(library) + ".so");
  if (!isSound(path)) writeFileAtomically(path, [&](std::ostream& entry) { entry << library; });
  return path;
}

}  // namespace abele::codelets
