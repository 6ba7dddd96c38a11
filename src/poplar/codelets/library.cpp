#include "poplar/codelets/library.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "poplar/codelets/sources.hpp"

namespace abele::codelets {
namespace {

bool isInWord(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == ':';
}

/// Qualified names, numbers, and single marks.
std::vector<std::string> tokensOf(std::string_view text) {
  std::vector<std::string> tokens;
  for (auto at = text.begin(); at != text.end();) {
    const auto end = isInWord(*at) ? std::find_if_not(at, text.end(), isInWord) : at + 1;
    if (*at != ' ') tokens.emplace_back(at, end);
    at = end;
  }
  return tokens;
}

/// One spelling for the words of an integer type, which may come in any order.
std::string integerType(std::multiset<std::string> words) {
  if (words.empty()) return "";
  if (!words.contains("char")) words.erase("signed");
  words.erase("int");
  return fmt::format("int[{}]", fmt::join(words, " "));
}

}  // namespace

Library::Library(const std::filesystem::path& path) : path_(path) {
  void* const handle = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) fail<CompilationError>("cannot load the codelets: {}", ::dlerror());
  code_.reset(handle, ::dlclose);

  std::vector<const Table*> tables;
  while (const void* table =
             ::dlsym(handle, fmt::format("abeleCodelets{}", tables.size()).c_str())) {
    for (const Alias* alias = tables.emplace_back(static_cast<const Table*>(table))->aliases;
         alias->name != nullptr; ++alias) {
      aliases_.emplace(alias->name, alias->meaning);
    }
  }
  for (const Table* table : tables) {
    for (const ClassInfo* info = table->classes; info->name != nullptr; ++info) {
      if (info->compute != nullptr) classes_.emplace(canonical(info->name), info);
    }
  }
}

const ClassInfo* Library::find(std::string_view name) const {
  const auto found = classes_.find(canonical(name));
  return found != classes_.end() ? found->second : nullptr;
}

std::vector<std::string> Library::names() const {
  std::vector<std::string> names;
  names.reserve(classes_.size());
  for (const auto& entry : classes_) names.emplace_back(entry.second->name);
  return names;
}

std::string Library::canonical(std::string_view name) const {
  std::vector<std::string> tokens;
  for (std::string& token : tokensOf(name)) {
    if (token.starts_with("::")) token.erase(0, 2);
    const auto alias = aliases_.find(token);
    const std::vector meaning =
        alias != aliases_.end() ? tokensOf(alias->second) : std::vector{token};
    tokens.insert(tokens.end(), meaning.begin(), meaning.end());
  }

  static const std::set<std::string> integerWords{"char",  "int",    "long",
                                                  "short", "signed", "unsigned"};
  std::string result;
  std::multiset<std::string> integer;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const std::string& token = tokens[i];
    if (integerWords.contains(token)) {
      integer.insert(token);
      continue;
    }
    result += integerType(std::exchange(integer, {}));
    if (token == "(" && i + 2 < tokens.size() && tokens[i + 2] == ")") {
      i += 2;  // The cast before an enumerator's value.
    } else if (token == "true" || token == "false") {
      result += token == "true" ? '1' : '0';
    } else if (std::isdigit(static_cast<unsigned char>(token[0])) != 0) {
      result += token.substr(0, token.find_first_of("uUlL"));
    } else {
      result += token;
    }
  }
  return result + integerType(integer);
}

Array prototypeOf(const ClassInfo& info) {
  Array object(DataType::UINT8, {static_cast<std::int64_t>(info.size)});
  if (info.initialise != nullptr) info.initialise(object.bytes());
  return object;
}

}  // namespace abele::codelets
