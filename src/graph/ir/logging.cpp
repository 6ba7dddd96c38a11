#include "popart/logging.hpp"

#include "core/error.hpp"
#include "core/log.hpp"

namespace popart::logging {

static_assert(static_cast<int>(Level::Off) == static_cast<int>(abele::LogLevel::Off));

void setLogLevel(Module /*module*/, Level level) {
  abele::setLogLevel(static_cast<abele::LogLevel>(level));
}

Level getLogLevel(Module /*module*/) { return static_cast<Level>(abele::logLevel()); }

void log(Module /*module*/, Level level, const std::string& line) {
  abele::logLine(static_cast<abele::LogLevel>(level), line);
}

std::string substitute(const std::string& pattern, const std::vector<std::string>& texts) {
  std::string result;
  std::size_t done = 0;
  std::size_t places = 0;
  for (std::size_t next = 0; (next = pattern.find("{}", done)) != std::string::npos; ++places) {
    if (places < texts.size()) result += pattern.substr(done, next - done) + texts[places];
    done = next + 2;
  }
  abele::require(places == texts.size(), "the message '{}' has {} places, but {} arguments",
                 pattern, places, texts.size());
  return result + pattern.substr(done);
}

}  // namespace popart::logging
