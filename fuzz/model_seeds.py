"""Models for fuzz_model: the cases of the Python tests, and what those lack."""

import importlib
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

TASKS = 6
HEADER = '<ir_version: 8, opset_import: ["": 18, "ai.graphcore": 1, "local": 1]>'
VALUES = {
    "x": np.linspace(0.1, 0.9, 24, dtype="f4").reshape(2, 4, 3),
    "w": np.ones((3, 3), "f4"),
    "c": np.ones(4, "f4"),
    "image": np.ones((1, 16, 4, 4), "f4"),
    "filters": np.ones((16, 16, 3, 3), "f2"),
    "labels": np.ones((2, 4), "i4"),
    "targets": np.ones((4, 1), "i4"),
    "lengths": np.ones(4, "i4"),
    "at": np.array([1]),
    "trips": np.array(3),
    "go": np.array(True),
}
FUNCTIONS = """
    <domain: "local", opset_import: ["": 18, "local": 1]>
    Outer <slope> (a) => (b) { h = local.Inner<slope: float = @slope>(a) b = local.Inner(h) }
    <domain: "local", opset_import: ["": 18]>
    Inner <slope: float = 0.5> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }"""
BODIES = [
    "y = local.Outer<slope = 0.1>(x)",
    "y = @Call<callee = f (a) => (b) { b = MatMul(a, w) }>(x)",
    "y = If(go) <then_branch = t () => (a) { a = Neg(x) },"
    " else_branch = e () => (b) { b = MatMul(x, w) }>",
    "y, z = Loop(trips, go, x) <body = b (i, k, s) => (l, t, u)"
    " { l = Less(i, trips) t = MatMul(s, w) u = Neg(t) }>",
    "h = MatMul(x, w) a = Relu(h) b = Gemm<transB = 1>(w, w) v = MatMul(a, b) y = Softmax(v)",
    "f = Cast<to = 1>(filters) h = Conv<pads = [1, 1, 1, 1]>(image, f)"
    " p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(h) y = Flatten(p)",
    "m = Identity(c) y, a, b = BatchNormalization<training_mode = 1>(x, c, c, m, c)",
    "y, a, b = @GroupNormalization<num_groups = 2>(x, c, c)",
    'y = @Nll<reduction = "Mean", ignoreIndex = 1>(x, labels)',
    "y = @Ctc<blank = 0, outDataType = 1>(x, targets, lengths, lengths)",
    "h = @L1<lambda = 0.5>(x) y = @IdentityLoss(h)",
    "h = @DynamicSlice<axes = [1], sizes = [2]>(x, at)"
    " y = @DynamicUpdate<axes = [1], sizes = [2]>(x, at, h)",
    "y = @DynamicZero<axes = [1], sizes = [2]>(x, at)",
    "h = @Subsample<strides = [1, 2, 2]>(x) y = @ScaledAdd<scale0 = 2.0>(h, h)",
    'y = @ScatterReduce<axis = 1, axis_size = 3, reduction = "max">(x, lengths)',
    "y = @Histogram<levels = [0.2, 0.5], absoluteOfInput = 1>(x)",
    "h = @Init<data_type = 1, shape = [2, 3]>() y = @RemoteLoad<bufferid = 0, repeats = 2>(h, at)",
    "y = @ReplicatedAllReduce<__collectiveOperator = 1>(x)",
]


def cases() -> Iterator[onnx.ModelProto]:
    sys.path.append(str(Path(__file__).parents[1] / "tests" / "python"))
    known = importlib.import_module("cases").ONNX_CASES
    for name, case in (known | importlib.import_module("own_cases").OWN_CASES).items():
        graph = case.model.graph
        for declared, value in zip(graph.input, case.inputs, strict=False):
            graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), declared.name))
        if "expanded" not in name:
            yield case.model


def written_out() -> Iterator[onnx.ModelProto]:
    for body in BODIES:
        nodes = body.replace("@", "ai.graphcore.")
        functions = FUNCTIONS if "local" in body else ""
        model = onnx.parser.parse_model(f"{HEADER} g () => (float y) {{ {nodes} }} {functions}")
        words = "".join(c if c.isalnum() else " " for c in body).split()
        for name, value in VALUES.items():
            if name in words:
                model.graph.input.add().name = name
                model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
        yield model


def with_external_data() -> onnx.ModelProto:
    model = next(written_out())
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "weights", 4, 96)
    model.graph.initializer[0].ClearField("raw_data")
    return model


def models() -> Iterator[bytes]:
    for index, model in enumerate([*cases(), *written_out(), with_external_data()]):
        if model.ByteSize() > 4000:
            continue
        # The version picks the task.
        for task in (index % TASKS, (index + TASKS // 2) % TASKS):
            model.ir_version = TASKS + task
            yield model.SerializeToString()
