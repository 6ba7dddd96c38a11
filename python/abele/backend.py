"""ONNX's backend interface. Unlike the rest of Abele, it needs the package onnx.

outputs = abele.backend.prepare(model).run({"x": x})
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from abele import _core
from abele._turns import Turns


class BackendRep(base.BackendRep):
    """A model that is compiled as its inputs' shapes need."""

    def __init__(self, model: onnx.ModelProto) -> None:
        initialised = {initializer.name for initializer in model.graph.initializer}
        self._inputs = [value.name for value in model.graph.input if value.name not in initialised]
        self._outputs = base.namedtupledict("Outputs", [value.name for value in model.graph.output])
        self._runner = _core._Runner(model.SerializeToString())
        self._lock = Turns("the prepared model")

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes arrays by name or in order, or one array. Outputs are by position and by name."""
        if kwargs:
            raise TypeError(f"run() has no option {next(iter(kwargs))!r}")
        if not isinstance(inputs, Mapping):
            arrays = [inputs] if isinstance(inputs, np.ndarray) else list(inputs)
            if len(arrays) != len(self._inputs):
                raise _core.Error(f"the model takes {self._inputs}, but got {len(arrays)} arrays")
            inputs = dict(zip(self._inputs, arrays, strict=True))
        with self._lock:
            return self._outputs(*self._runner.run(_core._Dataset(dict(inputs), "the inputs")))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.split(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if kwargs:
            raise TypeError(f"prepare() has no option {next(iter(kwargs))!r}")
        if not cls.supports_device(device):
            raise _core.Error(f"Abele runs on the device CPU, and not on {device}")
        return BackendRep(model)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`inputs` has an array for each input that is not left out. Takes `opset_version`."""
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [
                onnx.helper.make_tensor_value_info(
                    name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
                )
                for name, array in arrays.items()
            ],
            [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        opset = onnx.helper.make_opsetid(
            "", kwargs.get("opset_version", onnx.defs.onnx_opset_version())
        )
        return cls.prepare(onnx.helper.make_model(graph, opset_imports=[opset]), device).run(arrays)


prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
