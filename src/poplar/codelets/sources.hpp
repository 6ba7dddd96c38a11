#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "poplar/CodeletFileType.hpp"
#include "poplar/exceptions.hpp"

namespace abele::codelets {

using CompilationError = poplar::graph_program_compilation_error;

/// Files that are compiled and linked together.
struct Sources {
  struct File {
    std::filesystem::path path;
    /// C files hold functions for the C++ ones to call.
    bool isC = false;
  };

  std::vector<File> files;
  std::vector<std::filesystem::path> includeFolders;
  /// For the host's compiler. None is a path.
  std::vector<std::string> flags;

  /// Takes popc's flags, and returns the words that are not flags. Throws for an unknown flag.
  std::vector<std::string> addFlags(std::span<const std::string> words);
  /// The same, for a line that holds flags alone.
  void addFlags(std::string_view line);
};

/// CSource, CppSource or Object. Throws for the kinds that only an IPU can run.
poplar::CodeletFileType fileTypeOf(const std::filesystem::path& path,
                                   poplar::CodeletFileType declared);

}  // namespace abele::codelets
