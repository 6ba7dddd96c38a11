#include "cli/output.hpp"

#include <cstdio>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/wording.hpp"
#include "runtime/ranks/job.hpp"

namespace abele::cli {
namespace {

/// Null if the job could not be started.
ranks::Job* job = nullptr;

}  // namespace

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
