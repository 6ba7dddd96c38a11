#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "abele/array.hpp"
#include "poplar/codelets/headers/abele/codelet_table.hpp"

namespace abele::codelets {

/// Compiled codelets, loaded into this process. Its classes are valid for as long as it lives.
class Library {
 public:
  explicit Library(const std::filesystem::path& path);

  /// The vertex class of this name, or null. Template arguments may be written in any of the usual
  /// ways: "V<half,unsigned,Op::ADD,3>" finds "V<_Float16, unsigned int, (Op)0, 3U>".
  const ClassInfo* find(std::string_view name) const;
  std::vector<std::string> names() const;
  const std::filesystem::path& path() const { return path_; }

 private:
  std::string canonical(std::string_view name) const;

  std::filesystem::path path_;
  std::shared_ptr<void> code_;
  std::map<std::string, std::string> aliases_;
  /// By canonical name.
  std::map<std::string, const ClassInfo*> classes_;
};

/// The bytes of an object with its default member initialisers applied, and zeros elsewhere.
Array prototypeOf(const ClassInfo& info);

}  // namespace abele::codelets
