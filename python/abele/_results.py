"""What the calls of a Trainer return."""

from dataclasses import dataclass, field

from abele import _core


@dataclass(frozen=True)
class ClassFigures:
    """Of one class, or of one of a sample's yes-or-no labels. `samples` counts its labels."""

    precision: float
    recall: float
    f1: float
    samples: int
    auc: float | None


@dataclass(frozen=True)
class QuantityFigures:
    mae: float
    rmse: float
    r2: float | None


@dataclass(frozen=True)
class LossPart:
    """One of several losses, what the whole multiplies it by, and what its mean divides by."""

    loss: float = 0
    weight: float = 1
    divisor: float = 0

    def __add__(self, other: "LossPart") -> "LossPart":
        divisor = self.divisor + other.divisor
        total = self.loss * self.divisor + other.loss * other.divisor
        return LossPart(total / (divisor or 1), self.weight, divisor)


@dataclass(frozen=True)
class Metrics:
    """Means over `terms`: the labels that count, or the samples for a model's own loss.

    Only the cross-entropies have an accuracy. `seconds` leaves out compiling.

    Only `evaluate` and validation measure the figures from `macro_precision` on. Each is
    scikit-learn's, and the plain mean over `classes` or `quantities`, which are by name.
    """

    loss: float = 0
    accuracy: float | None = None
    samples: int = 0
    seconds: float = 0
    terms: int = 0
    macro_precision: float | None = None
    macro_recall: float | None = None
    macro_f1: float | None = None
    auc: float | None = None
    mae: float | None = None
    rmse: float | None = None
    r2: float | None = None
    classes: dict[str, ClassFigures] = field(default_factory=dict, repr=False, compare=False)
    quantities: dict[str, QuantityFigures] = field(default_factory=dict, repr=False, compare=False)
    parts: tuple[LossPart, ...] = field(default=(), repr=False)

    def __add__(self, other: "Metrics") -> "Metrics":
        """The loss and the accuracy of the samples of both. Other figures do not add up."""
        samples, terms = self.samples + other.samples, self.terms + other.terms

        def mean(own: float, others: float) -> float:
            return (own * self.terms + others * other.terms) / (terms or 1)

        accuracy = None if other.accuracy is None else mean(self.accuracy or 0, other.accuracy)
        seconds = self.seconds + other.seconds
        parts = tuple(map(LossPart.__add__, self.parts, other.parts)) or self.parts + other.parts
        weighed = sum(part.weight * part.loss for part in parts if part.weight)
        loss = weighed if parts else mean(self.loss, other.loss)
        return Metrics(loss, accuracy, samples, seconds, terms, parts=parts)


@dataclass(frozen=True)
class Progress:
    """`training` covers this epoch so far, and `validation` is set when it has been measured.

    `step` counts the run's steps, and `lr` and `loss_scale` are those of the last.
    `best` says that the validation is better than every earlier one.
    """

    epoch: int
    epochs: int
    training: Metrics
    validation: Metrics | None = None
    ends_epoch: bool = False
    step: int = 0
    lr: float | None = None
    loss_scale: float | None = None
    best: bool = False


@dataclass(frozen=True)
class MemoryPlan:
    """What a memory budget has chosen. `peak_bytes` leaves out Python and your own objects."""

    micro_batches: int
    micro_batch_size: int
    recompute: bool
    peak_bytes: int


@dataclass(frozen=True)
class ProfiledStep:
    """One compiled step, such as a "MatMul" or a "Map", and the ONNX nodes whose work it does.

    Its figures are totals over a batch, in which it runs `runs` times. Only products and
    convolutions count `operations`. `bytes` is the least that it must read and write, and
    `live_bytes` the memory of the activations while it runs.
    """

    kind: str
    nodes: str
    shapes: str
    runs: float
    seconds: float
    operations: float
    bytes: float
    live_bytes: int


@dataclass(frozen=True)
class Profile:
    """Where the time and the memory of one batch go. The memory is that of one replica."""

    seconds: float
    steps: list[ProfiledStep]
    weight_bytes: int
    optimizer_bytes: int
    activation_bytes: int
    scratch_bytes: int


def metrics_of(measured: _core._Metrics) -> Metrics:
    figures = measured.figures
    return Metrics(
        measured.loss,
        measured.accuracy,
        measured.samples,
        measured.seconds,
        measured.terms,
        figures.macroPrecision,
        figures.macroRecall,
        figures.macroF1,
        figures.auc,
        figures.mae,
        figures.rmse,
        figures.r2,
        {
            c.name: ClassFigures(c.precision, c.recall, c.f1, c.samples, c.auc)
            for c in figures.classes
        },
        {q.name: QuantityFigures(q.mae, q.rmse, q.r2) for q in figures.quantities},
        tuple(LossPart(part.loss, part.weight, part.divisor) for part in measured.parts),
    )


def progress_of(seen: _core._Progress) -> Progress:
    return Progress(
        seen.epoch,
        seen.epochs,
        metrics_of(seen.training),
        metrics_of(seen.validation) if seen.validation else None,
        seen.endsEpoch(),
        seen.step,
        seen.learningRate,
        seen.lossScale,
        seen.best,
    )


def memory_plan_of(plan: _core._MemoryPlan) -> MemoryPlan:
    return MemoryPlan(
        plan.microBatches,
        plan.microBatchSize,
        plan.recompute,
        plan.peakBytes,
    )


def profile_of(profile: _core.Profile) -> Profile:
    steps = [
        ProfiledStep(
            s.kind, s.nodes, s.shapes, s.runs, s.seconds, s.operations, s.bytes, s.liveBytes
        )
        for s in profile.steps
    ]
    memory = profile.memory
    return Profile(
        profile.seconds,
        steps,
        memory.weightBytes,
        memory.optimizerBytes,
        memory.persistentBytes + memory.temporaryBytes,
        memory.scratchBytes,
    )
