#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace abele {

/// The files that some work has read or will write, so that no output replaces one of them. Two
/// paths are one file if links of any kind make them so.
class UsedFiles {
 public:
  using Paths = std::shared_ptr<const std::vector<std::string>>;
  enum class Content { Model, Other };

  /// `note` says what was read from it, where a user might not know. An empty path is passed over.
  void addInput(const std::string& path, const std::string& note = "");
  /// The many files that were found in `folder`.
  void addInputs(const std::string& folder, Paths paths) { found_[folder] = std::move(paths); }
  /// An input too, but one whose place a model may take.
  void addModel(const std::string& path) { model_ = path; }
  /// One that only an output of this `name` may replace.
  void addResumed(const std::string& name, const std::string& path);

  /// Throws if writing to `path` would replace an input, or an output that has another `name`.
  void addOutput(const std::string& name, const std::string& path,
                 Content content = Content::Other);
  /// Whether it is any input or output.
  bool contains(const std::string& path) const;

 private:
  /// How an error describes the input that is at `path`. Empty if there is none.
  std::string inputAt(const std::string& path, Content content) const;

  std::string model_;
  /// Their notes. The paths are absolute, since the current folder may change.
  std::map<std::string, std::string> inputs_;
  std::map<std::string, Paths> found_;
  /// Their names.
  std::map<std::string, std::string> outputs_;
};

}  // namespace abele
