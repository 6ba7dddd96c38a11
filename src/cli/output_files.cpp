#include "cli/output_files.hpp"

#include <csignal>
#include <filesystem>

#include "core/error.hpp"
#include "core/files.hpp"

namespace abele::cli {

void checkOutput(const std::string& flag, const std::string& path,
                 const std::vector<std::string>& mustSurvive) {
  for (const std::string& input : mustSurvive) {
    std::error_code missing;
    require(!std::filesystem::equivalent(path, input, missing),
            "{} would overwrite '{}', which is an input", flag, input);
  }
  requireWritable(path);
}

void ignoreInterrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_IGN);
}

}  // namespace abele::cli
