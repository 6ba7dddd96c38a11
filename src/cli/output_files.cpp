#include "cli/output_files.hpp"

#include <csignal>

#include "core/files.hpp"

namespace abele::cli {

void checkOutput(UsedFiles& used, const std::string& flag, const std::string& path,
                 UsedFiles::Content content) {
  used.addOutput(flag, path, content);
  requireWritable(path);
}

void ignoreInterrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_IGN);
}

}  // namespace abele::cli
