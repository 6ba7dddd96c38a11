"""The forms in which a model can be given."""

import os
from typing import Protocol, runtime_checkable


@runtime_checkable
class ModelProto(Protocol):
    """A model of the package onnx."""

    def SerializeToString(self) -> bytes: ...


Model = str | os.PathLike[str] | bytes | ModelProto


def path_or_bytes(model: Model) -> bytes:
    """What the C++ library takes, which tells the two apart."""
    return model.SerializeToString() if isinstance(model, ModelProto) else os.fsencode(model)
