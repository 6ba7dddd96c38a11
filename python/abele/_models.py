"""The forms in which a model can be given, and new models."""

import os
from collections.abc import Sequence
from typing import Literal, Protocol, runtime_checkable

from abele._core import Error, _newModel
from abele._data import Data, listed, one_batch


@runtime_checkable
class ModelProto(Protocol):
    """A model of the package onnx."""

    def SerializeToString(self) -> bytes: ...


Model = str | os.PathLike[str] | bytes | ModelProto


def path_or_bytes(model: Model) -> bytes:
    """What the C++ library takes, which tells the two apart."""
    return model.SerializeToString() if isinstance(model, ModelProto) else os.fsencode(model)


def new_model(
    kind: Literal["mlp", "convnet"],
    data: Data = None,
    *,
    input: int | Sequence[int] = (),
    outputs: int | None = None,
    hidden: int | Sequence[int] = 128,
    channels: int | Sequence[int] = (),
    loss: str = "cross-entropy",
    seed: int = 0,
) -> bytes:
    """An untrained model, serialised, as `abele new` writes it.

    Sizes that are not given are those of `data`, whose labels `loss` takes as classes or as
    quantities. A convnet has 32 and then 64 channels unless `channels` says otherwise.
    """
    if kind not in ("mlp", "convnet"):
        raise Error(f"the kind '{kind}' is not one of ['mlp', 'convnet']")
    samples = None if data is None else one_batch(data, None, "the data")
    sizes = listed(input), outputs, listed(hidden), listed(channels)
    return _newModel(kind == "convnet", *sizes, loss, seed, samples)
