"""What `abele inspect` prints, as data."""

from dataclasses import dataclass
from typing import Unpack

from abele import _core
from abele._keywords import InspectKeywords
from abele._models import Model, path_or_bytes
from abele._signatures import takes


@dataclass(frozen=True)
class ValueInfo:
    """An input or an output. A dimension is a size, a symbol, or None if it is not stated."""

    name: str
    type: str
    shape: list[int | str | None] | None


@dataclass(frozen=True)
class WeightInfo:
    """An initializer, or a Constant node's array of floats.

    `reason` says why it is not trained. `users` are the nodes that read it, and `aliases` its other
    names, such as PyTorch's. It is `tied` if it is trained and has several uses. `evidence` says
    what decided whether it is trained, and `doubt` what else it may be, if the file cannot tell.
    """

    name: str
    type: str
    shape: list[int]
    trained: bool
    reason: str
    users: list[str]
    aliases: list[str]
    tied: bool
    evidence: str
    doubt: str


@dataclass(frozen=True)
class UnsupportedNode:
    name: str
    type: str
    domain: str
    reason: str


@dataclass(frozen=True)
class Inspection:
    """The domain ai.onnx has the empty name. `operators` counts the nodes of each type.

    `losses` has a sentence for each thing that the exporter has destroyed.
    """

    opsets: dict[str, int]
    inputs: list[ValueInfo]
    outputs: list[ValueInfo]
    weights: list[WeightInfo]
    operators: dict[str, int]
    unsupported: list[UnsupportedNode]
    losses: list[str]


@takes("Inspect")
def inspect(model: Model, **options: Unpack[InspectKeywords]) -> Inspection:
    """Describes a model as a Trainer with these options would train it. Compiles nothing."""
    opsets, inputs, outputs, weights, operators, unsupported, losses = _core._inspect(
        path_or_bytes(model), _core._Options("Inspect", options)
    )
    return Inspection(
        opsets,
        [ValueInfo(*fields) for fields in inputs],
        [ValueInfo(*fields) for fields in outputs],
        [WeightInfo(*fields) for fields in weights],
        operators,
        [UnsupportedNode(*fields) for fields in unsupported],
        losses,
    )
