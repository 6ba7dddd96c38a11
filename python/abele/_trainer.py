"""abele::Trainer, with keywords and with iterables of batches."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from abele import _core, _data
from abele._data import Data, listed
from abele._models import Model, path_or_bytes

Arrays = dict[str, NDArray[Any]]
_T = TypeVar("_T")

_PRECISIONS = {
    "f32": _core.DataType.FLOAT,
    "f16": _core.DataType.FLOAT16,
    "bf16": _core.DataType.BFLOAT16,
}


@dataclass(frozen=True)
class Metrics:
    """Means over `terms`: the labels that count, or the samples for a model's own loss.

    Only the cross-entropies have an accuracy. `seconds` leaves out compiling.
    """

    loss: float = 0
    accuracy: float | None = None
    samples: int = 0
    seconds: float = 0
    terms: int = 0

    def __add__(self, other: "Metrics") -> "Metrics":
        """The metrics of the samples of both."""
        samples, terms = self.samples + other.samples, self.terms + other.terms

        def mean(own: float, others: float) -> float:
            return (own * self.terms + others * other.terms) / terms

        accuracy = None if other.accuracy is None else mean(self.accuracy or 0, other.accuracy)
        seconds = self.seconds + other.seconds
        return Metrics(mean(self.loss, other.loss), accuracy, samples, seconds, terms)


@dataclass(frozen=True)
class Progress:
    """`training` covers this epoch so far, and `validation` is measured at its end.

    `step` counts the run's steps, and `learning_rate` and `loss_scale` are those of the last.
    `best` says that the validation is better than every earlier one. Batches from an iterable leave
    these four unset.
    """

    epoch: int
    epochs: int
    training: Metrics
    validation: Metrics | None = None
    ends_epoch: bool = False
    step: int = 0
    learning_rate: float | None = None
    loss_scale: float | None = None
    best: bool = False


@dataclass(frozen=True)
class MemoryPlan:
    """What a memory budget has chosen. `peak_bytes` leaves out Python and your own objects."""

    micro_batches: int
    micro_batch_size: int
    recompute: bool
    peak_bytes: int
    changes_batch_statistics: bool


def _metrics(measured: _core._Metrics) -> Metrics:
    return Metrics(
        measured.loss, measured.accuracy, measured.samples, measured.seconds, measured.terms
    )


def _progress(seen: _core._Progress, epochs: int) -> Progress:
    return Progress(
        seen.epoch,
        epochs,
        _metrics(seen.training),
        _metrics(seen.validation) if seen.validation else None,
        seen.endsEpoch(),
        seen.step,
        seen.learningRate,
        seen.lossScale,
        seen.best,
    )


def _choice(option: str, name: str, choices: Mapping[str, _T]) -> _T:
    if name not in choices:
        raise _core.Error(f"the {option} '{name}' is not one of {list(choices)}")
    return choices[name]


def _refuse_for_batches(run: _core._RunOptions) -> None:
    """An iterable has no length to plan by, and no place in it that could be saved."""
    plain = _core._RunOptions()
    for field in dir(plain):
        if field[0] != "_" and field != "epochs" and getattr(run, field) != getattr(plain, field):
            keyword = re.sub("[A-Z]", r"_\g<0>", field).lower()
            raise _core.Error(f"{keyword} needs data that is given whole, and not as batches")


class Trainer:
    """Trains, evaluates and runs an ONNX model, given as a path, as bytes or as a ModelProto.

    `loss` is "cross-entropy", "binary-cross-entropy", "mse", "l1", or the name of a scalar that the
    model computes. Unless given, it is the one that the model records, or else cross-entropy. A
    built-in loss compares `output`, or the only output, with the labels. Losses and optimizers
    follow PyTorch's, defaults included. Batches have 64 samples unless the model runs only at
    another size.

    `train`, `freeze` and `untie` take patterns such as "layer4.*", over the names of weights and of
    the nodes that use them. `abele.inspect` shows what they choose. `classes` gives the model a new
    head. `lora_rank` trains low-rank adapters in place of the weights, and saving merges them.

    Training divides a batch into `accumulation * replicas` micro-batches. Replicas and pipeline
    stages work at the same time, on shares of the cores. `recompute` trades time for memory.
    `memory_budget`, in bytes or such as "2G", chooses it and the accumulation: see `memory_plan`.
    `precision` is that of products and activations, and "f16" brings automatic loss scaling.

    Data is one array, a mapping of arrays by input name, a pair of either and the labels, a
    Dataset or its path, or an iterable of batches. Calls from several threads take turns.
    """

    def __init__(
        self,
        model: Model,
        *,
        loss: str = "",
        output: str = "",
        class_axis: int | None = None,
        label_smoothing: float = 0,
        ignore_index: int | None = None,
        train: str | Sequence[str] = (),
        freeze: str | Sequence[str] = (),
        untie: str | Sequence[str] = (),
        train_constants: bool = False,
        classes: int | None = None,
        lora_rank: int | None = None,
        lora_alpha: float | None = None,
        lora_weights: str | Sequence[str] = (),
        optimizer: Literal["sgd", "adam", "adamw"] = "adam",
        learning_rate: float = 0.001,
        momentum: float | None = None,
        weight_decay: float | None = None,
        clip_norm: float | None = None,
        batch_size: int | None = None,
        seed: int = 0,
        threads: int | None = None,
        accumulation: int | None = None,
        pipeline_stages: int = 1,
        replicas: int = 1,
        recompute: bool = False,
        memory_budget: int | str | None = None,
        precision: Literal["f32", "f16", "bf16"] = "f32",
    ) -> None:
        options = _core._TrainerOptions()
        options.loss = loss
        options.output = output
        options.classAxis = class_axis
        options.labelSmoothing = label_smoothing
        options.ignoreIndex = ignore_index
        options.train, options.freeze, options.untie = listed(train), listed(freeze), listed(untie)
        options.trainConstants = train_constants
        options.classes = classes
        options.loraRank, options.loraAlpha = lora_rank, lora_alpha
        options.loraWeights = listed(lora_weights)
        options.optimizer = _choice("optimizer", optimizer, _core._OptimizerKind.__members__)
        options.learningRate = learning_rate
        options.momentum = momentum
        options.weightDecay = weight_decay
        options.clipNorm = clip_norm
        options.batchSize = batch_size
        options.seed = seed
        options.threads = threads
        options.accumulation = accumulation
        options.pipelineStages = pipeline_stages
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
        validation: Data = None,
        callback: Callable[[Progress], bool | None] | None = None,
        schedule: Literal["constant", "cosine", "step"] = "constant",
        warmup_steps: int = 0,
        min_learning_rate: float | None = None,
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

        The other keywords are the flags of `abele train` for the schedule, for stopping early, for
        checkpoints and for the log. They need data that is given whole, and not as an iterable.
        """
        run = _core._RunOptions()
        run.epochs = epochs
        run.schedule = _choice("schedule", schedule, _core._Schedule.__members__)
        run.warmupSteps = warmup_steps
        run.minLearningRate = min_learning_rate
        run.decayEvery = decay_every
        run.decayFactor = decay_factor
        run.patience = patience
        run.keepBest = keep_best
        run.monitor = _choice("monitor", monitor, _core._Monitor.__members__)
        run.checkpoint = os.fspath(checkpoint or "")
        run.checkpointMinutes = checkpoint_minutes
        run.resume = resume
        run.allowChanges = allow_changes
        run.log = os.fspath(log or "")
        if epochs < 1:
            raise _core.Error(f"the number of epochs must be at least 1, and is {epochs}")
        _data.require_repeatable(data, epochs, "the data")
        _data.require_repeatable(validation, epochs, "the validation data")
        history: list[Progress] = []

        def report(progress: Progress) -> bool:
            if progress.ends_epoch:
                if validation is not None and progress.validation is None:
                    progress = replace(progress, validation=self.evaluate(validation))
                history.append(progress)
            verdict = callback(progress) if callback else None
            return verdict is None or bool(verdict)

        if (samples := _data.whole(data, labels)) is not None:
            whole = self._train_on_samples(samples, run, validation, report)
            return whole[: len(whole) - len(history)] + history  # A checkpoint may hold some.
        _refuse_for_batches(run)
        self._train_on_batches(data, epochs, report)
        return history

    def _train_on_samples(
        self,
        samples: _core._Dataset,
        run: _core._RunOptions,
        validation: Data,
        report: Callable[[Progress], bool],
    ) -> list[Progress]:
        def observe(seen: _core._Progress) -> bool:
            return report(_progress(seen, run.epochs))

        if validation is not None:  # The library checks such data before the first step.
            validation = _data.whole(validation, None, "the validation data")
            if validation is None and (run.patience is not None or run.keepBest):
                raise _core.Error("patience and keep_best need validation data that is given whole")
        with self._turn():
            epochs = self._trainer.train(samples, run, validation, observe)
        return [_progress(epoch, run.epochs) for epoch in epochs]

    def _train_on_batches(
        self, batches: Data, epochs: int, report: Callable[[Progress], bool]
    ) -> None:
        for epoch in range(1, epochs + 1):
            totals = Metrics()
            for batch in _data.parts(batches):
                with self._turn():
                    totals += _metrics(self._trainer.trainBatch(batch))
                if not report(Progress(epoch, epochs, totals)):
                    return
            if not report(Progress(epoch, epochs, totals, ends_epoch=True)):
                return

    def memory_plan(self) -> MemoryPlan | None:
        """With a memory budget, what `train` has chosen before its first step."""
        with self._turn():
            plan = self._trainer.memoryPlan()
        if plan is None:
            return None
        return MemoryPlan(
            plan.microBatches,
            plan.microBatchSize,
            plan.recompute,
            plan.peakBytes,
            plan.changesBatchStatistics,
        )

    def train_batch(self, batch: Data, labels: object = None) -> Metrics:
        """Takes one step on all these samples, and returns the metrics from before the update."""
        with self._turn():
            return _metrics(self._trainer.trainBatch(_data.one_batch(batch, labels)))

    def evaluate(self, data: Data, labels: object = None) -> Metrics:
        """Measures the loss. Batch norm uses its running statistics, and nothing drops out."""
        with self._turn():
            measured = map(self._trainer.evaluate, _data.parts(data, labels))
            return sum(map(_metrics, measured), Metrics())

    def predict(self, data: Data, outputs: str | Sequence[str] = ()) -> Arrays:
        """Computes the named tensors, or else all the model's outputs, for every sample."""
        with self._turn():
            first, *others = (self._trainer.predict(p, listed(outputs)) for p in _data.parts(data))
        if not others:
            return first
        return {name: np.concatenate([part[name] for part in (first, *others)]) for name in first}

    def save_predictions(self, data: Data, path: str | os.PathLike[str], output: str = "") -> None:
        """Writes a CSV file of each sample's class and probabilities, or of its quantities."""
        with self._turn():
            self._trainer.savePredictions(_data.one_batch(data, None, "the data"), path, output)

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
        validation: Data = None,
    ) -> None:
        """Writes one page of HTML on the last call of `train`, which had this data."""
        samples = _data.whole(data, labels)
        if samples is None:
            raise _core.Error("a report needs data that is given whole, and not as batches")
        if validation is not None:
            validation = _data.whole(validation, None, "the validation data")
        with self._turn():
            self._trainer.saveReport(os.fspath(path), samples, validation)
