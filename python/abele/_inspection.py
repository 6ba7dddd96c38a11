"""What `abele inspect` prints, as data."""

from collections.abc import Sequence
from dataclasses import dataclass

from abele import _core
from abele._data import listed
from abele._models import Model, path_or_bytes


@dataclass(frozen=True)
class ValueInfo:
    """An input or an output. A dimension is a size, a symbol, or None if it is not stated."""

    name: str
    type: str
    shape: list[int | str | None] | None


@dataclass(frozen=True)
class WeightInfo:
    """An initializer, or a Constant node's array of floats.

    `reason` says why it is not trained. `users` are the nodes that read it, and `aliases` the names
    that Identity nodes give it. It is `tied` if it is trained and has several uses.
    """

    name: str
    type: str
    shape: list[int]
    trained: bool
    reason: str
    users: list[str]
    aliases: list[str]
    tied: bool


@dataclass(frozen=True)
class UnsupportedNode:
    name: str
    type: str
    domain: str
    reason: str


@dataclass(frozen=True)
class Inspection:
    """The domain ai.onnx has the empty name. `operators` counts the nodes of each type."""

    opsets: dict[str, int]
    inputs: list[ValueInfo]
    outputs: list[ValueInfo]
    weights: list[WeightInfo]
    operators: dict[str, int]
    unsupported: list[UnsupportedNode]


def inspect(
    model: Model,
    *,
    train: str | Sequence[str] = (),
    freeze: str | Sequence[str] = (),
    untie: str | Sequence[str] = (),
    train_constants: bool = False,
    classes: int | None = None,
    select: str = "",
    lora: int | None = None,
    lora_weights: str | Sequence[str] = (),
) -> Inspection:
    """Describes a model as a Trainer with these options would train it. Compiles nothing."""
    options = _core._TrainerOptions()
    options.train, options.freeze, options.untie = listed(train), listed(freeze), listed(untie)
    options.trainConstants = train_constants
    options.classes, options.output = classes, select
    options.loraRank, options.loraWeights = lora, listed(lora_weights)
    opsets, inputs, outputs, weights, operators, unsupported = _core._inspect(
        path_or_bytes(model), options
    )
    return Inspection(
        opsets,
        [ValueInfo(*fields) for fields in inputs],
        [ValueInfo(*fields) for fields in outputs],
        [WeightInfo(*fields) for fields in weights],
        operators,
        [UnsupportedNode(*fields) for fields in unsupported],
    )
