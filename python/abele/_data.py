"""The forms in which data can be given."""

import importlib
import importlib.util
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any, Protocol, Unpack, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from abele._core import Error, _Dataset, _Options, _Trainer
from abele._keywords import DataKeywords
from abele._signatures import takes

Data = Any
"""Arrays, a pair of arrays and labels, a Dataset or its path, or an iterable of batches.

Arrays are a mapping from the names of the model's inputs, or one array if it has one input. A batch
is arrays, or a pair of arrays and labels. A list of samples, which may differ in length, can stand
for any array.
"""


@runtime_checkable
class ArrowTable(Protocol):
    """A DataFrame of pandas or polars, or any other table that can give its columns to Arrow."""

    def __arrow_c_stream__(self) -> Any: ...


def listed(names: str | Iterable[str]) -> list[str]:
    """One name stands for a list of it."""
    return [names] if isinstance(names, str) else list(names)


class Dataset:
    """Samples for a model: arrays, the rows of a table, or pictures. It never changes.

    `arrays` is one array, or a mapping of arrays by input name. `labels` may be the names of
    classes. If they are numbers, `class_names` may name them.

    A list with an array or a list for each sample can stand for an array, and `arrays` may be a
    list with a mapping or a pair for each sample. Such samples may differ in length: a Trainer
    pads each batch to its longest, and makes the model's mask.
    """

    def __init__(
        self, arrays: object, labels: object = None, *, class_names: Iterable[str] | None = None
    ) -> None:
        if isinstance(arrays, list) and (labels is not None or not _is_inputs_and_labels(arrays)):
            arrays, labels = _columns(arrays, labels)
        self._samples = (
            arrays if isinstance(arrays, _Dataset) else _dataset(arrays, labels, "the data")
        )
        if class_names is not None:
            if self.class_names:
                raise Error("the labels are names, so they take no class_names")
            self._samples = self._samples.withClassNames(list(class_names))

    @staticmethod
    @takes("Data")
    def load(
        path: str | os.PathLike[str] | ArrowTable, **options: Unpack[DataKeywords]
    ) -> "Dataset":
        """Reads .npz, .npy, safetensors, IDX, a table, or a folder of pictures for each class.

        Each keyword is a flag of `abele train`. Large files and pictures are read on demand. A
        DataFrame may stand in for the path of a table.
        """
        given = _Options("Data", options)
        if isinstance(path, ArrowTable):
            name = type(path).__name__
            return Dataset(_Dataset.fromArrow(path.__arrow_c_stream__(), given, name))
        if _Dataset.isParquet(path) and importlib.util.find_spec("pyarrow"):
            stream = _open_parquet(os.fspath(path)).__arrow_c_stream__()
            return Dataset(_Dataset.fromParquet(stream, given, path))
        return Dataset(_Dataset.load(path, given))

    def __len__(self) -> int:
        return self._samples.size()

    @property
    def class_names(self) -> list[str]:
        """The names of the labels 0, 1, ..., which a Trainer matches with the model's by name."""
        return self._samples.classNames()

    def subset(self, samples: Iterable[int]) -> "Dataset":
        """These samples, in this order. No data is copied."""
        return Dataset(self._samples.subset(list(samples)))

    def split(self, fraction: float, seed: int = 0) -> tuple["Dataset", "Dataset"]:
        """The samples to train on, and the `fraction` of each class that is held out."""
        kept, held_out = self._samples.split(fraction, seed)
        return Dataset(kept), Dataset(held_out)

    def arrays(self) -> dict[str, Any]:
        """Reads all arrays whole. One whose samples differ in length is a list of them.

        For a table or pictures, see `Trainer.inputs_for`.
        """
        return self._samples.arrays()


def _open_parquet(path: str) -> ArrowTable:
    """With pyarrow, since a process should not hold a second Arrow beside that."""
    arrow, parquet = map(importlib.import_module, ("pyarrow", "pyarrow.parquet"))
    try:
        file = parquet.ParquetFile(arrow.OSFile(path))
    except (arrow.ArrowException, OSError) as error:
        raise Error(f"cannot read '{path}': {error}") from None
    batches = file.iter_batches(4096, use_threads=False)
    reader: ArrowTable = arrow.RecordBatchReader.from_batches(file.schema_arrow, batches)
    return reader


def _names_in(labels: object) -> NDArray[np.str_] | None:
    """The labels as strings, if that is what they are."""
    if not isinstance(labels, list | tuple) and not hasattr(getattr(labels, "dtype", 0), "kind"):
        return None
    if np.asarray(labels).dtype.kind not in "USTO":
        return None
    given = np.asarray(labels, dtype=object)  # As strings, a NaN would become the class "nan".
    are_names = [isinstance(label, str | bytes) and len(label) > 0 for label in given.flat]
    if not any(are_names):
        return None
    if not all(are_names):
        index = are_names.index(False)
        raise Error(f"the labels are names of classes, but label {index} is {given.flat[index]!r}")
    return np.array(given.tolist(), dtype=str)


def _is_array(data: object) -> bool:
    if any(hasattr(data, protocol) for protocol in ("__dlpack__", "__array__")):
        return True
    try:
        memoryview(data).release()  # type: ignore[arg-type]
    except TypeError:
        return False
    return True


def _is_sequence(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _samples_in(value: Any) -> list[Any] | None:
    """The samples, if they are listed one by one and are not single numbers or names."""
    holds_objects = getattr(getattr(value, "dtype", None), "kind", "") == "O" and value.ndim == 1
    if (isinstance(value, list | tuple) or holds_objects) and any(map(_is_sequence, value)):
        return list(value)
    return None


def _rank(item: Any) -> int | None:
    """Of an array or of nested lists of numbers, to judge by their first entries."""
    if not isinstance(item, list):
        return 0 if np.isscalar(item) else getattr(item, "ndim", None)
    inner = _rank(item[0]) if item else 0
    return None if inner is None else inner + 1


def _is_pair(item: object) -> bool:
    """Whether it is a sample's inputs and its label, as PyTorch's data sets give them."""
    if not isinstance(item, tuple) or len(item) != 2:
        return False
    return isinstance(item[0], Mapping) or bool(_rank(item[0]))


def _columns(samples: list[Any], labels: object) -> tuple[dict[str, list[Any]], object]:
    """The inputs and the labels of samples that are arrays, mappings or pairs."""
    if labels is None and samples and all(map(_is_pair, samples)):
        samples, labels = map(list, zip(*samples, strict=True))
    if not samples or not isinstance(samples[0], Mapping):
        return {"": samples}, labels
    for index, sample in enumerate(samples):
        if not isinstance(sample, Mapping) or sample.keys() != samples[0].keys():
            raise Error(f"sample 0 has the arrays {list(samples[0])}, and sample {index} does not")
    return {name: [sample[name] for sample in samples] for name in samples[0]}, labels


def _is_inputs_and_labels(items: list[Any]) -> bool:
    """A DataLoader's batch is a list of those two, which are too unlike to be samples."""
    if len(items) != 2 or any(isinstance(item, list) and not item for item in items):
        return False
    return _rank(items[0]) != _rank(items[1])


def _is_nested_array(value: object) -> bool:
    """Whether `tolist` could have made it, of an array with several rows."""
    if not isinstance(value, list) or len(value) < 2:
        return False
    return all(isinstance(row, list) and len(row) == len(value[0]) for row in value)


def _numbered(labels: Any) -> tuple[Any, list[str]]:
    """Labels that are names become numbers, and come with the names of those."""
    samples = _samples_in(labels)
    if samples is None:
        if (names := _names_in(labels)) is None:
            return labels, []
        classes, numbers = np.unique(names, return_inverse=True)
        return numbers, classes.tolist()
    if not all(map(_is_sequence, samples)) or not any(
        len(sample) > 0 and isinstance(sample[0], str | bytes) for sample in samples
    ):
        return labels, []
    flat, named = _numbered([label for sample in samples for label in sample])
    return np.split(flat, np.cumsum([len(sample) for sample in samples])[:-1]), named


def _dataset(arrays: Data, labels: object, description: str) -> _Dataset:
    if isinstance(arrays, tuple | list) and labels is None:
        if len(arrays) not in (1, 2):
            raise Error(f"{description} has {len(arrays)} parts, and not just inputs and labels")
        arrays, labels = (*arrays, None)[:2]
    named = dict(arrays) if isinstance(arrays, Mapping) else {"": arrays}
    if labels is not None:
        named |= labels if isinstance(labels, Mapping) else {"labels": labels}
    classes: list[str] = []
    if "labels" in named:
        named["labels"], classes = _numbered(named["labels"])
    lists = {name: samples for name in named if (samples := _samples_in(named[name]))}
    whole = {name: array for name, array in named.items() if name not in lists}
    made = _Dataset.ragged(whole, lists, description)
    return made.withClassNames(classes) if classes else made


class Reader:
    """Makes samples of any form of data, for a Trainer if one is given."""

    def __init__(
        self, trainer: _Trainer | None = None, lock: AbstractContextManager[object] | None = None
    ) -> None:
        self._trainer = trainer
        self._lock = lock or threading.RLock()
        self._forms = trainer.sampleForms() if trainer else []

    def whole(
        self, data: Data, labels: object = None, description: str = "the data"
    ) -> _Dataset | None:
        """All the samples, unless they come as batches."""
        if isinstance(data, str | os.PathLike | Dataset):
            if labels is not None:
                raise Error("the labels of a file or a Dataset must be in it")
            return (data if isinstance(data, Dataset) else Dataset.load(data))._samples
        if isinstance(data, list) and self._lists_samples(data):
            return self._arrays(*_columns(data, labels), description)
        in_batches = isinstance(data, Iterable) and not isinstance(data, Mapping | tuple)
        if in_batches and labels is None and not _is_array(data):
            return None
        return self._arrays(data, labels, description)

    def _lists_samples(self, items: list[Any]) -> bool:
        """Whether they lack the axis of samples that batches would have for this model."""
        first = next((item for item in items if not isinstance(item, list) or item), None)
        inputs: Any = first[0] if isinstance(first, tuple) and _is_pair(first) else first
        if isinstance(inputs, Mapping):
            return any(_rank(inputs.get(name)) == rank for name, rank, _ in self._forms)
        return any(_rank(inputs) == rank for _, rank, _ in self._forms[:1])

    def required_whole(self, data: Data, labels: object, purpose: str) -> _Dataset:
        if (samples := self.whole(data, labels)) is None:
            raise Error(f"{purpose} needs data that is given whole, and not as batches")
        return samples

    def parts(
        self, data: Data, labels: object = None, description: str = "the data"
    ) -> Iterator[_Dataset]:
        """Each batch in turn, or else all the samples at once."""
        if (everything := self.whole(data, labels, description)) is not None:
            yield everything
            return
        given = self.batches(data, description)
        if (first := next(given, None)) is None:
            raise Error(f"{description} has no batches")
        yield first
        yield from given

    def batches(self, data: Data, description: str) -> Iterator[_Dataset]:
        for count, batch in enumerate(data, start=1):
            yield self.one_batch(batch, None, f"batch {count} of {description}")

    def one_batch(
        self, data: Data, labels: object = None, description: str = "the batch"
    ) -> _Dataset:
        return self.whole(data, labels, description) or self._arrays(data, labels, description)

    def _arrays(self, data: Data, labels: object, description: str) -> _Dataset:
        if isinstance(data, tuple | list) and len(data) == 2 and labels is None:
            data, labels = data
        if isinstance(data, ArrowTable) and self._trainer and self._trainer.takesTables():
            # As an array, its numbers would reach the model unprepared.
            table = Dataset.load(data)._samples
            if labels is None:
                return table
            with self._lock:
                data = self._trainer.inputsFor(table)
        for name, _, is_time_major in self._forms:
            given = data.get(name, data.get("")) if isinstance(data, Mapping) else data
            if is_time_major and _is_nested_array(given):
                raise Error(
                    f"the input '{name}' has its samples on a later axis, so lists of one length "
                    "could be the samples or the steps; give one array in the input's layout, or a "
                    "list with an array for each sample"
                )
        return _dataset(data, labels, description)


def require_repeatable(data: Data, epochs: int, description: str) -> None:
    if epochs > 1 and isinstance(data, Iterator):
        raise Error(
            f"{description} is an iterator, which one epoch uses up; for {epochs} epochs give a "
            "list, or an object whose __iter__ starts again"
        )
