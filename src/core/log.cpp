#include "core/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <chrono>
#include <cstdlib>
#include <memory>

#include "core/forks.hpp"
#include "core/wording.hpp"

namespace abele {
namespace {

static_assert(static_cast<int>(LogLevel::Trace) == spdlog::level::trace &&
              static_cast<int>(LogLevel::Off) == spdlog::level::off);

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("abele", std::make_shared<spdlog::sinks::stderr_sink_st>());
    made.set_pattern("abele: %l: %v");
    const char* level = std::getenv("ABELE_LOG");
    made.set_level(level != nullptr ? spdlog::level::from_str(level) : spdlog::level::warn);
    return made;
  }();
  return instance;
}

std::string printableLines(std::string_view text) {
  std::string lines;
  for (std::size_t end = 0; (end = text.find('\n')) != text.npos; text.remove_prefix(end + 1)) {
    lines += printable(text.substr(0, end)) + '\n';
  }
  return lines + printable(text);
}

}  // namespace

LogLevel logLevel() { return static_cast<LogLevel>(logger().level()); }

void setLogLevel(LogLevel level) {
  logger().set_level(static_cast<spdlog::level::level_enum>(level));
}

void logLine(LogLevel level, std::string_view line) {
  if (level < logLevel()) return;
  const std::string shown = level < LogLevel::Warning ? printableLines(line) : printable(line);
  const auto alone = holdOffForks();
  logger().log(static_cast<spdlog::level::level_enum>(level), shown);
}

void logPass(std::string_view name, const std::function<void()>& run,
             const std::function<std::string()>& listing) {
  const auto start = std::chrono::steady_clock::now();
  run();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  logAt(LogLevel::Debug, "{} took {:.2f} ms", name, time.count());
  if (logLevel() == LogLevel::Trace) logAt(LogLevel::Trace, "after {}:\n{}", name, listing());
}

}  // namespace abele
