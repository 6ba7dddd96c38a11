#pragma once

#include <string>
#include <utility>

/// A new folder in the working directory, which goes with all that it holds.
class TempDir {
 public:
  static TempDir create();

  TempDir(TempDir&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  TempDir& operator=(TempDir&& other) noexcept {
    path_.swap(other.path_);
    return *this;
  }
  ~TempDir();

  const std::string& getPath() const { return path_; }

 private:
  explicit TempDir(std::string path) : path_(std::move(path)) {}

  std::string path_;
};
