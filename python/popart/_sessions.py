"""Sessions, under PopART's signatures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from abele._core import (
    DataFlow,
    DeviceInfo,
    InputShapeInfo,
    Optimizer,
    Patterns,
    PyStepIO,
    SessionOptions,
)
from numpy.typing import NDArray

from abele import _core
from abele._models import Model, path_or_bytes


@dataclass
class PyStepIOCallback:
    """Asks functions for each micro-batch, as it is needed. They may be called on any thread.

    `input_callback(id, prefetch)` returns an input's array, and `output_callback(id)` an array for
    an anchor to be written to. The other two are told when that array has been used.
    """

    input_callback: Callable[[str, bool], object]
    input_complete_callback: Callable[[str], object]
    output_callback: Callable[[str], object]
    output_complete_callback: Callable[[str], object]

    def enableRuntimeAsserts(self, enabled: bool) -> None:
        """Has no effect: each micro-batch is checked."""


class Session(_core._Session):
    """A model compiled for fixed shapes. Calls from several threads take turns.

    The weights have a copy on the host and one on the device. A run uses only the device's.
    """

    def __init__(
        self,
        model: Model,
        dataFlow: DataFlow,
        loss: str,
        optimizer: Optimizer | None,
        device: DeviceInfo,
        inputShapeInfo: InputShapeInfo | None,
        patterns: Patterns | None,
        options: SessionOptions | None,
        name: str,
    ) -> None:
        super().__init__(
            path_or_bytes(model),
            dataFlow,
            loss,
            optimizer,
            device,
            inputShapeInfo or InputShapeInfo(),
            patterns or Patterns(),
            options or SessionOptions(),
            name,
        )
        self.dataFlow = dataFlow

    def initAnchorArrays(self) -> dict[str, NDArray[Any]]:
        """A new array for each anchor, to hold what one run returns."""
        return {anchor: self.getAnchorInfo(anchor).zeros() for anchor in self.dataFlow.anchors()}

    def run(self, stepio: PyStepIO | PyStepIOCallback, debugName: str = "") -> None:
        """Runs batchesPerStep batches, without the GIL."""
        if isinstance(stepio, PyStepIOCallback):
            self._runWithCallbacks(stepio)
        else:
            self._run(stepio)

    def resetHostWeights(
        self,
        modelProtoOrFilename: Model,
        ignoreWeightsInModelWithoutCorrespondingHostWeight: bool = False,
    ) -> None:
        """Sets the host's copy of the weights from a model's initializers."""
        self._resetHostWeights(
            path_or_bytes(modelProtoOrFilename), ignoreWeightsInModelWithoutCorrespondingHostWeight
        )


class InferenceSession(Session):
    """Runs a model forward."""

    def __init__(
        self,
        fnModel: Model,
        dataFlow: DataFlow,
        deviceInfo: DeviceInfo,
        inputShapeInfo: InputShapeInfo | None = None,
        patterns: Patterns | None = None,
        userOptions: SessionOptions | None = None,
        name: str = "inference",
    ) -> None:
        super().__init__(
            fnModel, dataFlow, "", None, deviceInfo, inputShapeInfo, patterns, userOptions, name
        )


class TrainingSession(Session):
    """Lowers `loss`, a tensor of one element, by changing the model's initializers."""

    def __init__(
        self,
        fnModel: Model,
        dataFlow: DataFlow,
        loss: str,
        optimizer: Optimizer,
        deviceInfo: DeviceInfo,
        inputShapeInfo: InputShapeInfo | None = None,
        patterns: Patterns | None = None,
        userOptions: SessionOptions | None = None,
        name: str = "training",
    ) -> None:
        if optimizer is None:
            raise TypeError("a TrainingSession needs an optimizer")
        super().__init__(
            fnModel,
            dataFlow,
            loss,
            optimizer,
            deviceInfo,
            inputShapeInfo,
            patterns,
            userOptions,
            name,
        )

    def updateOptimizerFromHost(self, optimizer: Optimizer) -> None:
        """Changes the hyper-parameters that are not const. Raises if anything else differs."""
        self._updateOptimizerFromHost(optimizer)
