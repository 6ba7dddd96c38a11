"""abele::Trainer, with keywords and with iterables of batches."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from abele import _core, _data
from abele._data import Data, listed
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

Arrays = dict[str, NDArray[Any]]
_T = TypeVar("_T")

_PRECISIONS = {
    "f32": _core.DataType.FLOAT,
    "f16": _core.DataType.FLOAT16,
    "bf16": _core.DataType.BFLOAT16,
}


def _choice(option: str, name: str, choices: Mapping[str, _T]) -> _T:
    if name not in choices:
        raise _core.Error(f"the {option} '{name}' is not one of {list(choices)}")
    return choices[name]


def _refuse_for_batches(run: _core._RunOptions) -> None:
    """An iterable has no length to plan by, and no place in it that could be saved."""
    plain = _core._RunOptions()
    for name in dir(plain):
        if name[0] != "_" and name != "epochs" and getattr(run, name) != getattr(plain, name):
            raise _core.Error(f"{name} needs data that is given whole, and not as batches")


class Trainer:
    """Trains, evaluates and runs an ONNX model, given as a path, as bytes or as a ModelProto.

    Each keyword is a flag of `abele train`, with underscores for its dashes.

    `loss` is "cross-entropy", "binary-cross-entropy", "mse", "l1", or the name of a scalar that the
    model computes. Unless given, it is the one that the model records, or else cross-entropy. A
    built-in loss compares the tensor `select`, or the only output, with the labels. Losses and
    optimizers follow PyTorch's, defaults included. `batch` is 64 samples unless the model runs only
    at another size.

    `train`, `freeze` and `untie` take patterns such as "layer4.*", over the names of weights and of
    the nodes that use them. `abele.inspect` shows what they choose. `classes` gives the model a new
    head. `lora` trains low-rank adapters in place of the weights, and saving merges them.

    Training divides a batch into `accumulate * replicas` micro-batches. Replicas and pipeline
    stages work at the same time, on shares of the cores. `recompute` trades time for memory.
    `memory_budget`, in bytes or such as "2G", chooses it and `accumulate`: see `memory_plan`.
    `precision` is that of products and activations, and "f16" brings automatic loss scaling.

    Data is one array, a mapping of arrays by input name, a pair of either and the labels, a
    Dataset or its path, or an iterable of batches. Calls from several threads take turns.
    """

    def __init__(
        self,
        model: Model,
        *,
        loss: str = "",
        select: str = "",
        class_axis: int | None = None,
        label_smoothing: float = 0,
        ignore_index: int | None = None,
        train: str | Sequence[str] = (),
        freeze: str | Sequence[str] = (),
        untie: str | Sequence[str] = (),
        train_constants: bool = False,
        classes: int | None = None,
        lora: int | None = None,
        lora_alpha: float | None = None,
        lora_weights: str | Sequence[str] = (),
        optimizer: Literal["sgd", "adam", "adamw"] = "adam",
        lr: float = 0.001,
        momentum: float | None = None,
        weight_decay: float | None = None,
        clip_norm: float | None = None,
        batch: int | None = None,
        seed: int = 0,
        threads: int | None = None,
        accumulate: int | None = None,
        pipeline: int = 1,
        replicas: int = 1,
        recompute: bool = False,
        memory_budget: int | str | None = None,
        precision: Literal["f32", "f16", "bf16"] = "f32",
    ) -> None:
        options = _core._TrainerOptions()
        options.loss = loss
        options.output = select
        options.classAxis = class_axis
        options.labelSmoothing = label_smoothing
        options.ignoreIndex = ignore_index
        options.train, options.freeze, options.untie = listed(train), listed(freeze), listed(untie)
        options.trainConstants = train_constants
        options.classes = classes
        options.loraRank, options.loraAlpha = lora, lora_alpha
        options.loraWeights = listed(lora_weights)
        options.optimizer = _choice("optimizer", optimizer, _core._OptimizerKind.__members__)
        options.learningRate = lr
        options.momentum = momentum
        options.weightDecay = weight_decay
        options.clipNorm = clip_norm
        options.batchSize = batch
        options.seed = seed
        options.threads = threads
        options.accumulation = accumulate
        options.pipelineStages = pipeline
        options.replicas = replicas
        options.recompute = recompute
        if memory_budget is not None:
            options.memoryBudget = _core._parseByteSize(str(memory_budget))
        options.precision = _choice("precision", precision, _PRECISIONS)
        self._trainer = _core._Trainer(path_or_bytes(model), options)
        self._lock = threading.RLock()  # A callback may use the Trainer.

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (_core.poplar_exception, _core.poplibs_exception) as error:
                raise _core.Error(*error.args) from None

    def train(
        self,
        data: Data,
        labels: object = None,
        *,
        epochs: int = 1,
        val: Data = None,
        callback: Callable[[Progress], bool | None] | None = None,
        schedule: Literal["constant", "cosine", "step"] = "constant",
        warmup: int = 0,
        min_lr: float | None = None,
        decay_every: int | None = None,
        decay_factor: float | None = None,
        patience: int | None = None,
        keep_best: bool = False,
        monitor: Literal["loss", "accuracy"] = "loss",
        checkpoint: str | os.PathLike[str] | None = None,
        checkpoint_minutes: float = 5,
        resume: bool = False,
        allow_changes: bool = False,
        log: str | os.PathLike[str] | None = None,
    ) -> list[Progress]:
        """Trains on from where the last call stopped, and returns a report for each whole epoch.

        Arrays are shuffled and cut into batches. An iterable's batches are taken as they come.
        `callback` is called after each step, and stops training by returning False.

        `val` is data to evaluate after each epoch. The keywords for the schedule, stopping early,
        checkpoints and the log need data that is given whole, and not as an iterable.
        """
        run = _core._RunOptions()
        run.epochs = epochs
        run.schedule = _choice("schedule", schedule, _core._Schedule.__members__)
        run.warmup = warmup
        run.min_lr = min_lr
        run.decay_every = decay_every
        run.decay_factor = decay_factor
        run.patience = patience
        run.keep_best = keep_best
        run.monitor = _choice("monitor", monitor, _core._Monitor.__members__)
        run.checkpoint = os.fspath(checkpoint or "")
        run.checkpoint_minutes = checkpoint_minutes
        run.resume = resume
        run.allow_changes = allow_changes
        run.log = os.fspath(log or "")
        if epochs < 1:
            raise _core.Error(f"the number of epochs must be at least 1, and is {epochs}")
        _data.require_repeatable(data, epochs, "the data")
        _data.require_repeatable(val, epochs, "the validation data")
        history: list[Progress] = []

        def report(progress: Progress) -> bool:
            if progress.ends_epoch:
                if val is not None and progress.validation is None:
                    progress = replace(progress, validation=self.evaluate(val))
                history.append(progress)
            verdict = callback(progress) if callback else None
            return verdict is None or bool(verdict)

        if (samples := _data.whole(data, labels)) is not None:
            whole = self._train_on_samples(samples, run, val, report)
            return whole[: len(whole) - len(history)] + history  # A checkpoint may hold some.
        _refuse_for_batches(run)
        self._train_on_batches(data, epochs, report)
        return history

    def _train_on_samples(
        self,
        samples: _core._Dataset,
        run: _core._RunOptions,
        val: Data,
        report: Callable[[Progress], bool],
    ) -> list[Progress]:
        def observe(seen: _core._Progress) -> bool:
            return report(progress_of(seen, run.epochs))

        if val is not None:  # The library checks such data before the first step.
            val = _data.whole(val, None, "the validation data")
            if val is None and (run.patience is not None or run.keep_best):
                raise _core.Error("patience and keep_best need validation data that is given whole")
        with self._turn():
            epochs = self._trainer.train(samples, run, val, observe)
        return [progress_of(epoch, run.epochs) for epoch in epochs]

    def _train_on_batches(
        self, batches: Data, epochs: int, report: Callable[[Progress], bool]
    ) -> None:
        for epoch in range(1, epochs + 1):
            totals = Metrics()
            for batch in _data.parts(batches):
                with self._turn():
                    totals += metrics_of(self._trainer.trainBatch(batch))
                if not report(Progress(epoch, epochs, totals)):
                    return
            if not report(Progress(epoch, epochs, totals, ends_epoch=True)):
                return

    def memory_plan(self) -> MemoryPlan | None:
        """With a memory budget, what `train` has chosen before its first step."""
        with self._turn():
            plan = self._trainer.memoryPlan()
        return None if plan is None else memory_plan_of(plan)

    def train_batch(self, batch: Data, labels: object = None) -> Metrics:
        """Takes one step on all these samples, and returns the metrics from before the update."""
        with self._turn():
            return metrics_of(self._trainer.trainBatch(_data.one_batch(batch, labels)))

    def evaluate(self, data: Data, labels: object = None) -> Metrics:
        """Measures the loss. Batch norm uses its running statistics, and nothing drops out."""
        with self._turn():
            measured = map(self._trainer.evaluate, _data.parts(data, labels))
            return sum(map(metrics_of, measured), Metrics())

    def predict(self, data: Data, select: str | Sequence[str] = ()) -> Arrays:
        """Computes the named tensors, or else all the model's outputs, for every sample."""
        with self._turn():
            first, *others = (self._trainer.predict(p, listed(select)) for p in _data.parts(data))
        if not others:
            return first
        return {name: np.concatenate([part[name] for part in (first, *others)]) for name in first}

    def save_predictions(self, data: Data, path: str | os.PathLike[str], select: str = "") -> None:
        """Writes a CSV file of each sample's class and probabilities, or of its quantities."""
        with self._turn():
            self._trainer.savePredictions(_data.one_batch(data, None, "the data"), path, select)

    def inputs_for(self, data: Data) -> Arrays:
        """The data as the model is fed it, by input."""
        with self._turn():
            return self._trainer.inputsFor(_data.one_batch(data, None, "the data"))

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
            return self._trainer.gradients(_data.one_batch(batch, labels), listed(of))

    def profile(self, data: Data, labels: object = None, *, inference: bool = False) -> Profile:
        """Times the first batch of `train`, or of `predict`, for about a second.

        It runs on a copy of the weights, so it changes nothing.
        """
        samples = _data.required_whole(data, labels, "a profile")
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

    def save_report(
        self,
        path: str | os.PathLike[str],
        data: Data,
        labels: object = None,
        *,
        val: Data = None,
    ) -> None:
        """Writes one page of HTML on the last call of `train`, which had this data."""
        samples = _data.required_whole(data, labels, "a report")
        if val is not None:
            val = _data.whole(val, None, "the validation data")
        with self._turn():
            self._trainer.saveReport(os.fspath(path), samples, val)
