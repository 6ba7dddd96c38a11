#pragma once

#include <string>
#include <utility>

namespace popart {

/// A name for errors, listings and profiles. Strings convert to it.
class DebugContext {
 public:
  DebugContext() = default;
  DebugContext(const char* name) : name_(name) {}
  DebugContext(std::string name) : name_(std::move(name)) {}

  const std::string& getPathName() const { return name_; }

 private:
  std::string name_;
};

}  // namespace popart
