"""The library's log, which goes to standard error."""

from dataclasses import dataclass

from abele._core import _log, _LogLevel, _setLogLevel

_LEVELS = {**_LogLevel.__members__, "WARNING": _LogLevel.WARN, "ERR": _LogLevel.ERROR}


@dataclass(frozen=True)
class Logger:
    """All loggers share one level."""

    name: str

    def setLevel(self, level: str) -> None:
        """TRACE, DEBUG, INFO, WARN, ERROR, CRITICAL or OFF, in any case."""
        if level.upper() not in _LEVELS:
            raise ValueError(f"'{level}' is not one of the log levels {list(_LEVELS)}")
        _setLogLevel(_LEVELS[level.upper()])

    def debug(self, message: str) -> None:
        _log(_LogLevel.DEBUG, message)

    def info(self, message: str) -> None:
        _log(_LogLevel.INFO, message)

    def warn(self, message: str) -> None:
        _log(_LogLevel.WARN, message)

    def error(self, message: str) -> None:
        _log(_LogLevel.ERROR, message)

    def critical(self, message: str) -> None:
        _log(_LogLevel.CRITICAL, message)


def getLogger(name: str = "all") -> Logger:
    return Logger(name)
