"""Trains and runs ONNX models on CPUs.

trainer = abele.Trainer("model.onnx", learning_rate=1e-4)
trainer.train(images, labels, epochs=2)
trainer.save("trained.onnx")
"""

from abele._core import Error, InternalError, _version
from abele._inspection import Inspection, inspect
from abele._trainer import Metrics, Progress, Trainer

__all__ = ["Error", "Inspection", "InternalError", "Metrics", "Progress", "Trainer", "inspect"]
__version__ = _version
