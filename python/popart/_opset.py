"""What the generated opset classes stand on."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, SupportsFloat, SupportsIndex

import numpy as np

from abele import _core

Attribute = int | float | str | Sequence[int] | Sequence[float] | Sequence[str]


@dataclass
class Tensor:
    """An attribute that is a tensor, even if it is given as a number or a list."""

    value: object


def plain(value: Any) -> Any:
    """Turns NumPy's scalars into Python's, so that a float32 is not taken for an integer."""
    if isinstance(value, list | tuple):
        return [plain(element) for element in value]
    return value.item() if isinstance(value, np.generic) else value


def integers(values: Iterable[SupportsIndex]) -> list[int]:
    return [operator.index(value) for value in values]


def floats(values: Iterable[SupportsFloat]) -> list[float]:
    return [float(value) for value in values]


def type_number(name: str) -> int:
    return int(_core.TensorInfo(name, []).dataType())


def add_node(
    builder: _core._Builder,
    domain: str,
    version: int,
    op_type: str,
    inputs: Sequence[str],
    outputs: int,
    attributes: Mapping[str, Any],
    name: str,
) -> list[str]:
    """Adds a node, and returns its outputs' ids. An attribute that is None is left out."""
    given = {key: plain(value) for key, value in attributes.items() if value is not None}
    simple = {k: v for k, v in given.items() if isinstance(v, int | float | str | list)}
    others = {
        k: v.value if isinstance(v, Tensor) else v for k, v in given.items() if k not in simple
    }
    return builder._addNode(domain, version, op_type, inputs, outputs, simple, others, name)


class OnnxOpset:
    """Adds the operators of one version of ai.onnx to a Builder's graph."""

    version: ClassVar[int]

    def __init__(self, builder: _core._Builder) -> None:
        self._builder = builder

    def _node(
        self, op_type: str, inputs: Sequence[str], outputs: int, name: str, /, **attributes: Any
    ) -> list[str]:
        return add_node(
            self._builder, "ai.onnx", self.version, op_type, inputs, outputs, attributes, name
        )
