"""Trains and runs ONNX models on CPUs.

trainer = abele.Trainer("model.onnx", lr=1e-4)
trainer.train(images, labels, epochs=2)
trainer.save("trained.onnx")
"""

from abele import symbolic
from abele._core import Divergence, Error, InternalError, _version, rank, rank_count
from abele._data import Dataset
from abele._inspection import Inspection, inspect
from abele._models import new_model
from abele._results import (
    ClassFigures,
    LossPart,
    MemoryPlan,
    Metrics,
    Profile,
    Progress,
    QuantityFigures,
)
from abele._trainer import Trainer

__all__ = [
    "ClassFigures",
    "Dataset",
    "Divergence",
    "Error",
    "Inspection",
    "InternalError",
    "LossPart",
    "MemoryPlan",
    "Metrics",
    "Profile",
    "Progress",
    "QuantityFigures",
    "Trainer",
    "inspect",
    "new_model",
    "rank",
    "rank_count",
    "symbolic",
]
__version__ = _version
