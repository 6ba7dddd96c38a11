"""abele::Trainer, with keywords and with iterables of batches."""

import json
import operator
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from abele import _core, _data
from abele._data import Data, listed
from abele._keywords import RunKeywords, TrainerKeywords
from abele._loss_function import TrainerSettings
from abele._models import Model, path_or_bytes
from abele._results import (
    MemoryPlan,
    Metrics,
    Profile,
    Progress,
    memory_plan_of,
    metrics_of,
    profile_of,
    progress_of,
)
from abele._signatures import takes
from abele._turns import Turns

Arrays = dict[str, NDArray[Any]]


def _plain(value: object) -> object:
    """NumPy's numbers and arrays, as JSON takes them."""
    if not isinstance(value, np.generic | np.ndarray):
        raise TypeError(f"a checkpoint's notes cannot hold a {type(value).__name__}")
    return value.tolist()


def _joined(parts: list[Any]) -> Any:
    """The results of several batches: an array, or a list of samples if their lengths differ."""
    if all(isinstance(part, np.ndarray) and part.shape[1:] == parts[0].shape[1:] for part in parts):
        return np.concatenate(parts)
    return [sample for part in parts for sample in part]


class Trainer:
    """Trains, evaluates and runs an ONNX model, given as a path, as bytes or as a ModelProto.

    Each keyword is a flag of `abele train`, with underscores for its dashes.

    `loss` is "cross-entropy", "binary-cross-entropy", "mse", "l1", or the name of a scalar that the
    model computes. Unless given, it is the one that the model records, or else cross-entropy. A
    built-in loss compares the tensor `select`, or the only output, with the labels. Losses and
    optimizers follow PyTorch's, defaults included. `batch` is 64 samples unless the model runs only
    at another size.

    `loss` may also be "huber", a mapping such as {"digit": "cross-entropy", "size": ("mse", 0.5)}
    with the labels in a mapping by the same names, or a function: see `abele.symbolic`. With a
    function, `figures_of` names a built-in loss that gives the accuracy and the other figures.

    `train`, `freeze` and `untie` take patterns such as "layer4.*", over the names of weights and of
    the nodes that use them. `abele.inspect` shows what they choose. `classes` gives the model a new
    head. `lora` trains low-rank adapters in place of the weights.

    Training divides a batch into `accumulate * replicas` micro-batches. Replicas and pipeline
    stages work at the same time, on shares of the cores. `recompute` trades time for memory.
    `memory_budget`, in bytes or such as "2G", chooses it and `accumulate`: see `memory_plan`.
    `precision` is that of products and activations, and "f16" brings automatic loss scaling.

    Data is one array, a mapping of arrays by input name, a pair of either and the labels, a
    Dataset or its path, or an iterable of batches. A list of samples of different lengths can stand
    for an array. Calls from several threads take turns.
    """

    @takes("Trainer")
    def __init__(
        self, model: Model, *, figures_of: str = "", **options: Unpack[TrainerKeywords]
    ) -> None:
        self._settings = TrainerSettings(options, figures_of)
        self._trainer = _core._Trainer(path_or_bytes(model), self._settings.options)
        self._lock = Turns("the Trainer")  # A callback may use the Trainer.
        self._reader = _data.Reader(self._trainer, self._lock)

    def __setattr__(self, name: str, value: object) -> None:
        # A subclass may have attributes of its own by those names.
        if type(self) is Trainer and name != "lr" and name in TrainerKeywords.__annotations__:
            raise AttributeError(
                f"'{name}' is settled when a Trainer is made; only 'lr' can be set"
            )
        super().__setattr__(name, value)

    @property
    def lr(self) -> float:
        """The learning rate, which a schedule scales. A callback may set it too."""
        with self._turn():
            return self._trainer.learningRate()

    @lr.setter
    def lr(self, rate: float) -> None:
        with self._turn():
            self._trainer.setLearningRate(rate)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (_core.poplar_exception, _core.poplibs_exception) as error:
                raise _core.Error(*error.args) from None

    @takes("Run")
    def train(
        self,
        data: Data,
        labels: object = None,
        *,
        val: Data = None,
        callback: Callable[[Progress], bool | None] | None = None,
        **options: Unpack[RunKeywords],
    ) -> list[Progress]:
        """Trains on from where the last call stopped, and returns a report for each whole epoch.

        Arrays are shuffled and cut into batches. An iterable's batches are taken as they come.
        `callback` is called after each step, and stops training by returning False.

        `val` is data to evaluate after each epoch. A checkpoint needs data that is given whole, and
        the cosine schedule needs that or an iterable that has a length.

        With `out` the model is saved at the end. Until then a checkpoint is kept beside it, from
        which the same call goes on after a crash.
        """
        run = _core._Options("Run", options)
        epochs = options.get("epochs") or 1
        _data.require_repeatable(data, epochs, "the data")
        _data.require_repeatable(val, epochs, "the validation data")
        training = self._source(data, labels, "the data")
        validation = None if val is None else self._source(val, None, "the validation data")

        def observe(seen: _core._Progress) -> bool:
            verdict = callback(progress_of(seen)) if callback else None
            return verdict is None or bool(verdict)

        with self._turn():
            return list(map(progress_of, self._trainer.train(training, run, validation, observe)))

    def _source(
        self, data: Data, labels: object, description: str
    ) -> _core._Dataset | _core._Batches:
        if (samples := self._reader.whole(data, labels, description)) is not None:
            return samples

        def begin() -> Callable[[], _core._Dataset | None]:
            batches = self._reader.batches(data, description)

            def next_batch() -> _core._Dataset | None:
                self._lock.release()  # A thread that makes the batches may need the Trainer.
                try:
                    return next(batches, None)
                finally:
                    self._lock.acquire()

            return next_batch

        return _core._Batches(begin, operator.length_hint(data) or None, description)

    def best(self) -> Progress | None:
        """The report of the last run's best validation."""
        with self._turn():
            seen = self._trainer.best()
        return None if seen is None else progress_of(seen)

    def memory_plan(self) -> MemoryPlan | None:
        """With a memory budget, what `train` has chosen before its first step."""
        with self._turn():
            plan = self._trainer.memoryPlan()
        return None if plan is None else memory_plan_of(plan)

    def train_batch(self, batch: Data, labels: object = None) -> Metrics:
        """Takes one step on all these samples, and returns the metrics from before the update."""
        with self._turn():
            return metrics_of(self._trainer.trainBatch(self._reader.one_batch(batch, labels)))

    def evaluate(self, data: Data, labels: object = None) -> Metrics:
        """Measures the loss, and figures such as F1 or RMSE.

        Batch norm uses its running statistics, and nothing drops out.
        """
        source = self._source(data, labels, "the data")
        with self._turn():
            return metrics_of(self._trainer.evaluate(source))

    def predict(self, data: Data, select: str | Sequence[str] = ()) -> dict[str, Any]:
        """Computes the named tensors, or else all the model's outputs, for every sample.

        Each is an array. If it follows the lengths of ragged samples, it is a list of arrays.
        """
        with self._turn():
            first, *others = (
                self._trainer.predict(p, listed(select)) for p in self._reader.parts(data)
            )
        if not others:
            return first
        return {name: _joined([part[name] for part in (first, *others)]) for name in first}

    def save_predictions(self, data: Data, path: str | os.PathLike[str], select: str = "") -> None:
        """Writes a CSV file of each sample's class and probabilities, or of its quantities."""
        with self._turn():
            self._trainer.savePredictions(
                self._reader.one_batch(data, None, "the data"), path, select
            )

    def inputs_for(self, data: Data) -> Arrays:
        """The data as the model is fed it, by input."""
        with self._turn():
            return self._trainer.inputsFor(self._reader.one_batch(data, None, "the data"))

    @property
    def class_names(self) -> list[str]:
        """In the order of the model's scores, if its metadata or its training data names them."""
        with self._turn():
            return self._trainer.classNames()

    def gradients(
        self, batch: Data, labels: object = None, *, of: str | Sequence[str] = ()
    ) -> Arrays:
        """The gradient of the loss that `evaluate` gives, for the tensors `of` or all trained ones.

        Any floating-point tensor can be named: an input, a weight, or one in between. The samples
        run as one batch, and no weight changes.
        """
        with self._turn():
            return self._trainer.gradients(self._reader.one_batch(batch, labels), listed(of))

    def profile(self, data: Data, labels: object = None, *, inference: bool = False) -> Profile:
        """Times the first batch of `train`, or of `predict`, for about a second.

        It runs on a copy of the weights, so it changes nothing.
        """
        samples = self._reader.required_whole(data, labels, "a profile")
        measure = self._trainer.profilePrediction if inference else self._trainer.profile
        with self._turn():
            return profile_of(measure(samples))

    def weights(self) -> Arrays:
        """A copy of each floating-point initializer."""
        with self._turn():
            return self._trainer.weights()

    def set_weights(self, weights: Mapping[str, object]) -> None:
        """Sets those that are named, and keeps the optimizer's state. An error sets none."""
        with self._turn():
            self._trainer.setWeights(_core._Dataset(dict(weights), "the weights"))

    def model(self) -> bytes:
        """The given model with the current weights, in inference mode, serialised."""
        with self._turn():
            return self._trainer.model()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `model()`. The file is never left half-written."""
        with self._turn():
            self._trainer.save(path)

    def save_checkpoint(self, path: str | os.PathLike[str], /, **notes: object) -> None:
        """For a loop of your own: writes all that later steps depend on.

        `notes`, such as your place in the data, may be anything that JSON holds.
        """
        note = json.dumps(notes, default=_plain)
        with self._turn():
            self._trainer.saveCheckpoint(os.fspath(path), note)

    def load_checkpoint(self, path: str | os.PathLike[str]) -> dict[str, Any]:
        """Goes back to where `save_checkpoint` was called, and returns its notes.

        The model and the options must be the same. An error changes nothing.
        """
        with self._turn():
            note = self._trainer.loadCheckpoint(os.fspath(path))
        return dict(json.loads(note or "{}"))

    def save_report(
        self,
        path: str | os.PathLike[str],
        data: Data,
        labels: object = None,
        *,
        val: Data = None,
    ) -> None:
        """Writes one page of HTML on the last call of `train`, which had this data."""
        training = self._source(data, labels, "the data")
        validation = None if val is None else self._source(val, None, "the validation data")
        with self._turn():
            self._trainer.saveReport(os.fspath(path), training, validation)
