"""The forms in which data can be given."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from abele._core import Error, _Dataset

Data = Any
"""Arrays, a pair of arrays and labels, the path of an .npz file, or an iterable of batches.

Arrays are a mapping from the names of the model's inputs, or one array if it has one input. A batch
is arrays, or a pair of arrays and labels.
"""


def _is_array(data: object) -> bool:
    if any(hasattr(data, protocol) for protocol in ("__dlpack__", "__array__")):
        return True
    try:
        memoryview(data).release()  # type: ignore[arg-type]
    except TypeError:
        return False
    return True


def _dataset(arrays: Data, labels: object, description: str) -> _Dataset:
    if isinstance(arrays, tuple | list) and labels is None:
        if len(arrays) not in (1, 2):
            raise Error(f"{description} has {len(arrays)} parts, and not just inputs and labels")
        arrays, labels = (*arrays, None)[:2]
    named = dict(arrays) if isinstance(arrays, Mapping) else {"": arrays}
    if labels is not None:
        named["labels"] = labels
    return _Dataset(named, description)


def whole(data: Data, labels: object = None, description: str = "the data") -> _Dataset | None:
    """All the samples, unless they come as batches."""
    if isinstance(data, str | os.PathLike):
        if labels is not None:
            raise Error(f"the labels of {os.fspath(data)} must be in that file")
        return _Dataset.load(data)
    in_batches = isinstance(data, Iterable) and not isinstance(data, Mapping | tuple)
    if in_batches and labels is None and not _is_array(data):
        return None
    return _dataset(data, labels, description)


def parts(data: Data, labels: object = None, description: str = "the data") -> Iterator[_Dataset]:
    """Each batch in turn, or else all the samples at once."""
    if (everything := whole(data, labels, description)) is not None:
        yield everything
        return
    count = 0
    for count, batch in enumerate(data, start=1):
        yield _dataset(batch, None, f"batch {count} of {description}")
    if count == 0:
        raise Error(f"{description} has no batches")


def one_batch(data: Data, labels: object) -> _Dataset:
    return whole(data, labels, "the batch") or _dataset(data, labels, "the batch")


def require_repeatable(data: Data, epochs: int, description: str) -> None:
    if epochs > 1 and isinstance(data, Iterator):
        raise Error(
            f"{description} is an iterator, which one epoch uses up; for {epochs} epochs give a "
            "list, or an object whose __iter__ starts again"
        )
