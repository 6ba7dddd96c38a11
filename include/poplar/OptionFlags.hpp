#pragma once

#include <cstddef>
#include <initializer_list>
#include <map>
#include <string>
#include <utility>

#include "poplar/StringRef.hpp"

namespace poplar {

/// Settings as pairs of strings. The call that receives them checks them.
class OptionFlags {
 public:
  using OptionFlag = std::pair<const std::string, std::string>;
  using initializer_list = std::initializer_list<OptionFlag>;
  using iterator = std::map<std::string, std::string>::const_iterator;

  OptionFlags() = default;
  OptionFlags(initializer_list options) { set(options); }

  /// A later value replaces an earlier one.
  void set(const std::string& option, const std::string& value) { values_[option] = value; }
  void set(initializer_list options) {
    for (const auto& [option, value] : options) set(option, value);
  }
  void clear() { values_.clear(); }

  /// Throws invalid_option if it is not set.
  StringRef at(const std::string& option) const;
  iterator find(const std::string& option) const { return values_.find(option); }
  iterator begin() const { return values_.begin(); }
  iterator end() const { return values_.end(); }
  std::size_t size() const { return values_.size(); }

  bool operator==(const OptionFlags& other) const { return values_ == other.values_; }
  bool operator!=(const OptionFlags& other) const { return values_ != other.values_; }

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace poplar
