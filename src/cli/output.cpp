#include "cli/output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/wording.hpp"
#include "runtime/ranks/job.hpp"

namespace abele::cli {
namespace {

/// Null if the job could not be started.
ranks::Job* job = nullptr;
/// Why a write to the standard output has failed, or 0.
int outputFailure = 0;

}  // namespace

void guardStreams() {
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  // Otherwise a file that is opened later would get the stream's number, and all that is printed.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

void sayText(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    outputFailure = errno;
}

void requireAllSaid() {
  require(outputFailure == 0, "cannot print the result: {}",
          std::generic_category().message(outputFailure));
}

void joinRanks() {
  job = &ranks::Job::current();
  if (job->rank() == 0) return;
  require(std::freopen("/dev/null", "w", stdout) != nullptr, "cannot open /dev/null");
  if (logLevel() == LogLevel::Warning) setLogLevel(LogLevel::Error);
}

void reportError(std::string_view message) {
  const auto print = [&](std::string_view place) {
    std::fputs(fmt::format("abele: error: {}{}\n", place, printable(message)).c_str(), stderr);
  };
  if (job == nullptr || job->rank() == 0) {
    // Before the others hear of it and exit, at which the launcher ends this one too.
    print("");
    if (job != nullptr) job->leave(message);
  } else if (job->leave(message)) {
    print(fmt::format("rank {} failed: ", job->rank()));
  }
}

}  // namespace abele::cli
