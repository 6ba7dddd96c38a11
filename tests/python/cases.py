"""A case is a small model with its inputs and outputs. ONNX's come from the installed package."""

import fnmatch
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.loader import load_model_tests


@dataclass
class Case:
    model: onnx.ModelProto
    inputs: list
    outputs: list
    rtol: float = 1e-4
    atol: float = 1e-4

    def check(self, backend):
        results = backend.run_model(self.model, self.inputs)
        for actual, wanted in zip(results, self.outputs, strict=True):
            assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
            if wanted.dtype.kind in "biu":
                np.testing.assert_array_equal(actual, wanted)
                continue
            # ONNX's own runner allows bfloat16 the same.
            rtol = max(self.rtol, 2**-6) if wanted.dtype.name == "bfloat16" else self.rtol
            np.testing.assert_allclose(actual.astype(float), wanted.astype(float), rtol, self.atol)

    def operators(self):
        return {(node.domain, node.op_type) for node in self.model.graph.node}


def model_of(nodes, feeds, outputs, opset):
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    opsets = {node.domain: 1 for node in nodes} | {"": opset}
    return helper.make_model(
        helper.make_graph(nodes, "case", declared, results),
        opset_imports=[helper.make_opsetid(*entry) for entry in opsets.items()],
        ir_version=10,
    )


def by_onnx_runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def arrays(values):
    return [
        numpy_helper.to_array(v) if isinstance(v, TensorProto) else np.asarray(v) for v in values
    ]


def is_plain(model):
    plain = {*range(1, 14), TensorProto.BFLOAT16} - {TensorProto.STRING}
    return all(
        v.type.tensor_type.elem_type in plain for v in [*model.graph.input, *model.graph.output]
    )


with warnings.catch_warnings(action="ignore"):
    ONNX_CASES = {
        case.name[5:]: Case(case.model, *map(arrays, case.data_sets[0]), case.rtol, case.atol)
        for case in load_model_tests(kind="node")
        if is_plain(case.model)
    }


def by_name(by_pattern):
    """Each pattern's value, for each of ONNX's cases that it matches."""
    matches = {pattern: fnmatch.filter(ONNX_CASES, pattern) for pattern in by_pattern}
    assert all(matches.values()), f"a pattern names no case: {matches}"
    return {name: by_pattern[pattern] for pattern, names in matches.items() for name in names}


LINES = (Path(__file__).parent / "expected_failures.txt").read_text().splitlines()
REFUSED = by_name(dict(line.split(maxsplit=1) for line in LINES if line and line[0] != "#"))
