#!/usr/bin/env python3
"""Installed as abele and as popc: becomes the program of its name in the package abele.

An entry point would import the package first, and NumPy with it.
"""

import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

# Python ignores these, and the program would inherit that.
for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored, signal.SIG_DFL)

package = Path(find_spec("abele").origin).parent
os.execv(package / "bin" / Path(__file__).resolve().name, sys.argv)
