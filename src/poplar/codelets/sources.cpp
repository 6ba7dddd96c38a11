#include "poplar/codelets/sources.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>

namespace abele::codelets {
namespace {

/// Splits at white space. Quotes and backslashes protect it, and nothing is expanded.
std::vector<std::string> splitWords(std::string_view line) {
  std::vector<std::string> words;
  bool inWord = false;
  char quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
      inWord = false;
      continue;
    }
    if (!inWord) words.emplace_back();
    inWord = true;
    if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c == '\\' && quote != '\'' && i + 1 < line.size() ? line[++i] : c;
    }
  }
  require<CompilationError>(quote == 0, "the codelet flags '{}' do not close their {}", line,
                            quote);
  return words;
}

}  // namespace

using poplar::CodeletFileType;

std::vector<std::string> Sources::addFlags(std::span<const std::string> words) {
  std::vector<std::string> others;
  for (auto word = words.begin(); word != words.end(); ++word) {
    // The value of a flag is joined to it, or is the next word.
    const auto valueOf = [&](std::string_view flag) -> std::optional<std::string> {
      if (!word->starts_with(flag)) return std::nullopt;
      if (word->size() > flag.size()) return word->substr(flag.size());
      require<CompilationError>(++word != words.end(), "the flag '{}' needs a value", flag);
      return *word;
    };
    const auto startsWord = [&](std::string_view prefix) { return word->starts_with(prefix); };

    if (!word->starts_with('-')) {
      others.push_back(*word);
    } else if (const auto folder = valueOf(word->starts_with("-isystem") ? "-isystem" : "-I")) {
      includeFolders.emplace_back(*folder);
    } else if (const auto definition = valueOf("-D")) {
      flags.push_back("-D" + *definition);
    } else if (const auto macro = valueOf("-U")) {
      flags.push_back("-U" + *macro);
    } else if (valueOf("--target") || valueOf("-target") ||
               (startsWord("-std=") && (word->ends_with("++11") || word->ends_with("++14")))) {
      // There is one target, and Abele's headers need C++17.
    } else {
      constexpr std::array passedOn{"-O", "-g", "-W", "-w", "-f", "-m", "-std=", "-pedantic"};
      require<CompilationError>(std::ranges::any_of(passedOn, startsWord),
                                "the codelet flag '{}' is not supported", *word);
      flags.push_back(*word);
    }
  }
  return others;
}

void Sources::addFlags(std::string_view line) {
  const std::vector<std::string> others = addFlags(splitWords(line));
  require<CompilationError>(
      others.empty(), "the codelet flags '{}' hold words that are no flags: {}", line, others);
}

CodeletFileType fileTypeOf(const std::filesystem::path& path, CodeletFileType declared) {
  using enum CodeletFileType;
  const std::string extension = path.extension();
  const CodeletFileType type = declared != Auto                         ? declared
                               : extension == ".gp"                     ? Object
                               : extension == ".c"                      ? CSource
                               : extension == ".S" || extension == ".s" ? AsmSource
                               : extension == ".ll"                     ? IrSource
                                                                        : CppSource;
  require<CompilationError>(type == CppSource || type == CSource || type == Object,
                            "'{}' is {}, which Abele cannot run; write the vertex in C++",
                            path.string(),
                            type == IrSource ? "LLVM IR for the IPU" : "IPU assembly");
  return type;
}

}  // namespace abele::codelets
