// Writes to Abele's one log, on standard error. ABELE_LOG names its level at the start.

#pragma once

#include <sstream>
#include <string>
#include <vector>

namespace popart::logging {

enum class Level { Trace, Debug, Info, Warn, Err, Critical, Off };

/// All the modules share one level.
enum class Module {
  popart,
  session,
  ir,
  devicex,
  transform,
  pattern,
  builder,
  op,
  opx,
  ces,
  python,
  none
};

void setLogLevel(Module module, Level level);
Level getLogLevel(Module module);
inline bool shouldLog(Module module, Level level) { return level >= getLogLevel(module); }
void log(Module module, Level level, const std::string& line);

/// Puts the texts in the place of each "{}" in turn. Throws unless there are as many of each.
std::string substitute(const std::string& pattern, const std::vector<std::string>& texts);

template <class T>
std::string toText(const T& value) {
  std::ostringstream stream;
  stream << value;
  return stream.str();
}

template <class T>
std::string toText(const std::vector<T>& values) {
  std::string text;
  for (const T& value : values) text += (text.empty() ? "" : " ") + toText(value);
  return "[" + text + "]";
}

/// An argument is anything that can be streamed, or a vector of such things.
template <class... Arguments>
std::string format(const std::string& pattern, const Arguments&... arguments) {
  return sizeof...(arguments) == 0 ? pattern : substitute(pattern, {toText(arguments)...});
}

/// Called as `format` is.
struct Logger {
  Level level;

  template <class... Arguments>
  void operator()(const std::string& pattern, const Arguments&... arguments) const {
    if (shouldLog(Module::popart, level)) log(Module::popart, level, format(pattern, arguments...));
  }
};

inline constexpr Logger trace{Level::Trace};
inline constexpr Logger debug{Level::Debug};
inline constexpr Logger info{Level::Info};
inline constexpr Logger warn{Level::Warn};
inline constexpr Logger err{Level::Err};
inline constexpr Logger crit{Level::Critical};

// logging::ir::debug is logging::debug, and so on.
namespace builder = logging;
namespace devicex = logging;
namespace ir = logging;
namespace op = logging;
namespace opx = logging;
namespace pattern = logging;
namespace session = logging;
namespace transform = logging;

}  // namespace popart::logging
