#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace poplar {

/// Names a variable or a step in errors, listings and profiles.
class DebugContext {
 public:
  DebugContext() = default;
  DebugContext(const char* name) : path_(name) {}
  DebugContext(std::string name) : path_(std::move(name)) {}
  DebugContext(std::string_view name) : path_(name) {}
  /// "parent/name".
  DebugContext(const DebugContext& parent, std::string_view name) : path_(parent.path_) {
    if (!path_.empty() && !name.empty()) path_ += '/';
    path_ += name;
  }

  const std::string& getPathName() const { return path_; }

 private:
  std::string path_;
};

using DebugNameAndId = DebugContext;

}  // namespace poplar
