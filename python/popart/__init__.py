"""PopART's Python interface, on CPUs: build an ONNX model, and train or run it in a Session."""

from abele._core import *  # noqa: F403

from abele import _core
from popart._builder import Builder as Builder
from popart._builder import DebugContext as DebugContext
from popart._logging import Logger as Logger
from popart._logging import getLogger as getLogger
from popart._sessions import InferenceSession as InferenceSession
from popart._sessions import PyStepIOCallback as PyStepIOCallback
from popart._sessions import Session as Session
from popart._sessions import TrainingSession as TrainingSession

__version__ = _core._version

popart_exception = _core.Error
popart_internal_exception = _core.InternalError
