#include "core/log.hpp"

#include <gtest/gtest.h>

namespace abele {
namespace {

std::string logged(LogLevel level, std::string_view text) {
  const LogLevel before = logLevel();
  setLogLevel(LogLevel::Trace);
  testing::internal::CaptureStderr();
  logLine(level, text);
  setLogLevel(before);
  return testing::internal::GetCapturedStderr();
}

TEST(Log, AWarningIsOneLineWithNoControlCharacter) {
  EXPECT_EQ(logged(LogLevel::Warning, "\x1b[2J\u009b\xff\rcafé\nabele: error: forged"),
            "abele: warning: ?[2J???café abele: error: forged\n");
}

TEST(Log, AListingKeepsItsLines) {
  EXPECT_EQ(logged(LogLevel::Trace, "after:\n  a\x1b\n\n  b\a"),
            "abele: trace: after:\n  a?\n\n  b?\n");
}

}  // namespace
}  // namespace abele
