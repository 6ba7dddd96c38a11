#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace abele {

enum class LogLevel { Trace, Debug, Info, Warning, Error, Critical, Off };

/// Messages below the level are dropped. It starts as ABELE_LOG names it, or else as Warning.
LogLevel logLevel();
void setLogLevel(LogLevel level);

/// Writes to standard error, with no control character but the line breaks of levels below Warning.
void logLine(LogLevel level, std::string_view line);

template <class... Arguments>
void logAt(LogLevel level, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (level >= logLevel()) {
    logLine(level, fmt::format(format, std::forward<Arguments>(arguments)...));
  }
}

/// Runs a pass, and logs its time at Debug and the listing of its result at Trace.
void logPass(std::string_view name, const std::function<void()>& run,
             const std::function<std::string()>& listing);

}  // namespace abele
