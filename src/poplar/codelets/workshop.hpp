#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "poplar/codelets/sources.hpp"

namespace abele::codelets {

/// The host's compiler, and a private folder for it to work in, which is removed afterwards.
/// The compiler is the program that ABELE_CXX names, or else c++. No shell is involved.
class Workshop {
 public:
  struct Outcome {
    bool succeeded;
    std::string messages;
  };

  /// `workers` is what MultiVertex::numWorkers() gives.
  explicit Workshop(unsigned workers);
  Workshop(const Workshop&) = delete;
  Workshop& operator=(const Workshop&) = delete;
  ~Workshop();

  const std::filesystem::path& folder() const { return folder_; }
  /// Makes a file in the folder, and returns its path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view text) const;

  /// The compiler and all its flags, but for paths. With the text, they decide what it makes.
  std::vector<std::string> command(const Sources& sources) const;
  Outcome compile(const Sources& sources, const std::vector<std::string>& arguments) const;
  /// The file with all that it includes, Abele's prelude first.
  std::string preprocess(const Sources& sources, const Sources::File& file) const;

 private:
  unsigned workers_;
  std::filesystem::path folder_;
};

/// The compiler's flags for instructions that this processor has, and others may lack.
std::vector<std::string> processorFlags();

/// A line of preprocessed text, other than the markers that say where lines come from.
struct Line {
  std::string_view text;
  const std::string& file;
  int number;
  /// It is from the system's headers, or from Abele's.
  bool isSystem;
};

/// Also gives an empty line at each marker, so that no file goes unseen.
void forEachLine(std::string_view preprocessed, const std::function<void(const Line&)>& visit);

/// 32 hexadecimal digits of XXH3's 128-bit hash.
std::string digestOf(std::string_view bytes);

}  // namespace abele::codelets
