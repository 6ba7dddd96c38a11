#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace abele::codelets {

/// The names that a C++ file declares. The compiler works out all the rest from them.
struct Declarations {
  struct VertexClass {
    /// Qualified, and valid as C++ at the end of the file.
    std::string name;
    /// Its own and its bases'.
    std::vector<std::string> fields;
    bool declaresConstructor = false;
  };

  std::vector<VertexClass> classes;
  /// What else the classes' template arguments may be called: enumerators, and typedefs of numbers.
  std::map<std::string, std::string> aliases;
};

/// Reads the DWARF of a linked file, which must describe unused types too.
Declarations readDeclarations(const std::filesystem::path& binary);

}  // namespace abele::codelets
