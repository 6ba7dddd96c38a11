"""Builder's opset objects, `with` blocks and keyword forms."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self, TypeVar, overload

import numpy as np
from abele._core import AiGraphcoreOpset1, RecomputeType

from abele import _core
from abele._models import Model, path_or_bytes
from popart import _onnx_opsets as onnx
from popart._opset import Attribute, OnnxOpset, add_node, plain

Node = str | set[str] | Sequence[str]
"""A node, named by one or more of its outputs."""

Block = AbstractContextManager[None]
_Opset = TypeVar("_Opset", bound=OnnxOpset)

_VERSIONS = {"ai.onnx": range(6, 12), "ai.graphcore": range(1, 2)}
_DEFAULT_ONNX_VERSION = 10


class DebugContext(str):
    """A name for errors, listings and profiles. A plain string serves as well."""


class Builder(_core._Builder):
    """Builds an ONNX model node by node, or continues one. Each node is checked as it is added.

    `opsets` gives the version of "ai.onnx" that `aiOnnx` stands for.
    """

    def __init__(
        self, modelProtoOrFilename: Model | None = None, opsets: Mapping[str, int] | None = None
    ) -> None:
        if modelProtoOrFilename is None:
            super().__init__()
        else:
            super().__init__(path_or_bytes(modelProtoOrFilename))
        self._parent: Self | None = None
        self.opsets = dict(opsets or {})
        for domain, version in self.opsets.items():
            if version not in _VERSIONS.get(domain, [version]):
                known = list(_VERSIONS[domain])
                raise ValueError(f"Builder has the versions {known} of {domain}, and not {version}")

    def createSubgraphBuilder(self) -> Self:
        """A graph for call, logical_if, loop or scan. It can read the tensors around it."""
        child = type(self).__new__(type(self))
        _core._Builder.__init__(child, self)
        child._parent, child.opsets = self, self.opsets
        return child

    def getParent(self) -> Self | None:
        return self._parent

    def hasParent(self) -> bool:
        return self._parent is not None

    def _onnx_opset(self, opset: type[_Opset]) -> _Opset:
        chosen = self.opsets.setdefault("ai.onnx", opset.version)
        if chosen != opset.version:
            raise _core.Error(f"the model uses ONNX opset {chosen}, so not {opset.version} too")
        return opset(self)

    @property
    def aiOnnx(self) -> Any:
        """The ONNX opset that was chosen or first used, or else opset 10."""
        return getattr(self, f"aiOnnxOpset{self.opsets.get('ai.onnx', _DEFAULT_ONNX_VERSION)}")

    @property
    def aiOnnxOpset6(self) -> onnx.AiOnnxOpset6:
        return self._onnx_opset(onnx.AiOnnxOpset6)

    @property
    def aiOnnxOpset7(self) -> onnx.AiOnnxOpset7:
        return self._onnx_opset(onnx.AiOnnxOpset7)

    @property
    def aiOnnxOpset8(self) -> onnx.AiOnnxOpset8:
        return self._onnx_opset(onnx.AiOnnxOpset8)

    @property
    def aiOnnxOpset9(self) -> onnx.AiOnnxOpset9:
        return self._onnx_opset(onnx.AiOnnxOpset9)

    @property
    def aiOnnxOpset10(self) -> onnx.AiOnnxOpset10:
        return self._onnx_opset(onnx.AiOnnxOpset10)

    @property
    def aiOnnxOpset11(self) -> onnx.AiOnnxOpset11:
        return self._onnx_opset(onnx.AiOnnxOpset11)

    @property
    def aiGraphcoreOpset1(self) -> AiGraphcoreOpset1:
        return AiGraphcoreOpset1(self)

    @property
    def aiGraphcore(self) -> AiGraphcoreOpset1:
        return self.aiGraphcoreOpset1

    def customOp(
        self,
        opName: str,
        opVersion: int,
        domain: str,
        inputs: Sequence[str],
        attributes: Mapping[str, Any],
        numOutputs: int = 1,
        name: str = "",
    ) -> list[str]:
        """A node of any operator. An attribute may also be an array or a subgraph's Builder."""
        return add_node(self, domain, opVersion, opName, inputs, numOutputs, attributes, name)

    def reshape_const(
        self,
        aiOnnx: onnx.AiOnnxOpset6,
        args: Sequence[str],
        shape: Sequence[int],
        debugContext: str = "",
    ) -> str:
        """A Constant that holds `shape`, and a Reshape to it."""
        target = aiOnnx.constant(np.array(shape, np.int64), f"{debugContext}_const")
        return aiOnnx.reshape([*args, target], debugContext)

    def setAttribute(self, attributeName: str, value: Attribute) -> None:
        """Gives an attribute to each new node, until it is cleared."""
        self._setAttribute(attributeName, plain(value))

    def addNodeAttribute(
        self, attributeName: str, attributeValue: Attribute, nodeOutputNames: Node
    ) -> None:
        self._addNodeAttribute(attributeName, plain(attributeValue), nodeOutputNames)

    @contextmanager
    def _block(self, attribute: str, value: Attribute) -> Iterator[None]:
        outer = self.getAttribute(attribute) if self.hasAttribute(attribute) else None
        self.setAttribute(attribute, value)
        try:
            yield
        finally:
            if outer is None:
                self.clearAttribute(attribute)
            else:
                self.setAttribute(attribute, outer)

    def _place(self, attribute: str, node: Node | int | None, value: int) -> Block | None:
        if node is None or isinstance(node, int | np.integer):
            return self._block(attribute, value if node is None else node)
        self.addNodeAttribute(attribute, value, node)
        return None

    def _placement(self, attribute: str, node: Node | None) -> int:
        if node is not None:
            return self.getInt64NodeAttribute(attribute, node)
        value = self.getAttribute(attribute)
        if not isinstance(value, int):
            raise _core.Error(f"attribute '{attribute}' is not an integer")
        return value

    @overload
    def virtualGraph(self, value: int = 0) -> Block: ...
    @overload
    def virtualGraph(self, nodeOutputNames: Node, value: int = 0) -> None: ...
    def virtualGraph(self, nodeOutputNames: Any = None, value: int = 0) -> Block | None:  # type: ignore[misc]
        """Puts one node, or those added in a `with` block, on an IPU."""
        return self._place(_core.sVirtualGraphAttribute, nodeOutputNames, value)

    @overload
    def pipelineStage(self, value: int = 0) -> Block: ...
    @overload
    def pipelineStage(self, nodeOutputNames: Node, value: int = 0) -> None: ...
    def pipelineStage(self, nodeOutputNames: Any = None, value: int = 0) -> Block | None:  # type: ignore[misc]
        """Puts one node, or those added in a `with` block, in a stage of the pipeline."""
        return self._place(_core.sPipelineStageAttribute, nodeOutputNames, value)

    @overload
    def executionPhase(self, value: int = 0) -> Block: ...
    @overload
    def executionPhase(self, nodeOutputNames: Node, value: int = 0) -> None: ...
    def executionPhase(self, nodeOutputNames: Any = None, value: int = 0) -> Block | None:  # type: ignore[misc]
        """A hint for an IPU, on one node or on those added in a `with` block."""
        return self._place(_core.sExecutionPhaseAttribute, nodeOutputNames, value)

    def getVirtualGraph(self, nodeOutputNames: Node | None = None) -> int:
        """That of a node, or else that of the enclosing block."""
        return self._placement(_core.sVirtualGraphAttribute, nodeOutputNames)

    def getPipelineStage(self, nodeOutputNames: Node | None = None) -> int:
        return self._placement(_core.sPipelineStageAttribute, nodeOutputNames)

    def getExecutionPhase(self, nodeOutputNames: Node | None = None) -> int:
        return self._placement(_core.sExecutionPhaseAttribute, nodeOutputNames)

    def hasVirtualGraph(self) -> bool:
        return self.hasAttribute(_core.sVirtualGraphAttribute)

    def hasPipelineStage(self) -> bool:
        return self.hasAttribute(_core.sPipelineStageAttribute)

    def hasExecutionPhase(self) -> bool:
        return self.hasAttribute(_core.sExecutionPhaseAttribute)

    @contextmanager
    def nameScope(self, name: str) -> Iterator[None]:
        """Puts `name` and a slash before the ids that are made in a `with` block."""
        self.pushNameScope(name)
        try:
            yield
        finally:
            self.popNameScope()

    def recomputeOutput(self, value: RecomputeType = RecomputeType.Recompute) -> Block:
        """Marks the nodes that are added in a `with` block."""
        return self._block(_core.sRecomputeOutputAttribute, int(value))

    def schedulePriority(self, value: float = 0.0) -> Block:
        """A hint for an IPU, on the nodes that are added in a `with` block."""
        return self._block(_core.sSchedulePriority, float(value))

    def outlineAttributes(self, value: Mapping[str, str]) -> Block:
        """A hint for an IPU, on the nodes that are added in a `with` block."""
        return self._block("__outline", [text for item in value.items() for text in item])
