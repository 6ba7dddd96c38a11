// What the text of a table's cell stands for.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace abele::data {

/// Whether it is empty, or is how R, pandas, a database or a spreadsheet writes a missing value.
bool saysMissing(std::string_view cell);
/// Also true of what means a missing value among numbers, but may be a name among texts: "None".
bool maySayMissing(std::string_view cell);

/// With either decimal mark.
std::optional<double> numberIn(std::string_view cell);
/// A cell as the name of a class or a category, in which 3.0 and 3.0e+00 are the same as 3.
std::string nameIn(std::string cell);

/// Finds cells among a model's classes or categories.
class NameIndex {
 public:
  explicit NameIndex(const std::vector<std::string>& names);

  /// True and false are found in any case, since each format spells them its own way.
  std::optional<std::int64_t> find(const std::string& cell) const;

 private:
  std::map<std::string, std::int64_t> places_;
};

}  // namespace abele::data
