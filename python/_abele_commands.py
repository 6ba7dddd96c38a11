"""The entry points abele and popc. Each becomes the program of its name in the package abele.

They lie outside that package, because importing it would load NumPy.
"""

import os
import signal
import sys
from pathlib import Path


def become(program: str) -> None:
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("abele") / "bin" / program, sys.argv)


def abele() -> None:
    become("abele")


def popc() -> None:
    become("popc")
