"""The forms in which a model can be given, and new models."""

import os
from typing import Literal, Protocol, Unpack, runtime_checkable

from abele._core import _newModel, _Options
from abele._data import Data, Reader
from abele._keywords import NewModelKeywords
from abele._signatures import takes


@runtime_checkable
class ModelProto(Protocol):
    """A model of the package onnx."""

    def SerializeToString(self) -> bytes: ...


Model = str | os.PathLike[str] | bytes | ModelProto


def path_or_bytes(model: Model) -> bytes:
    """What the C++ library takes, which tells the two apart."""
    return model.SerializeToString() if isinstance(model, ModelProto) else os.fsencode(model)


@takes("NewModel")
def new_model(
    kind: Literal["mlp", "convnet"], data: Data = None, **options: Unpack[NewModelKeywords]
) -> bytes:
    """An untrained model, serialised, as `abele new` writes it.

    Sizes that are not given are those of `data`, whose labels `loss` takes as classes or as
    quantities. A convnet has 32 and then 64 channels unless `channels` says otherwise.
    """
    samples = None if data is None else Reader().one_batch(data, None, "the data")
    return _newModel(kind, _Options("NewModel", options), samples)
